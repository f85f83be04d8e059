<template>
  <div class="ap-counts">
    <span><b id="draws">{{ draws.toLocaleString("en") }}</b> draws</span>
    <span><b id="distinct">{{ distinct.toLocaleString("en") }}</b> distinct</span>
  </div>
</template>

<script>
module.exports = {
  watch: {
    draws() {
      requestAnimationFrame(() => this.report_paint());
    },
  },
};
</script>
