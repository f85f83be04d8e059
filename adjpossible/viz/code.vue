<template>
  <div class="ap-code">
    <button @click="copyCode">{{ copied === draws + code ? "Copied" : "Copy" }}</button>
    <pre><span v-text="code"></span><span v-text="formatRunCall()"></span></pre>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ copied: "" }),
  methods: {
    formatRunCall() {
      return `\nmodel.run(${this.draws.toLocaleString("en").replaceAll(",", "_")})`;
    },
    copyCode() {
      const state = this.draws + this.code;
      navigator.clipboard.writeText(this.code + this.formatRunCall()).then(() => { this.copied = state; });
    },
  },
};
</script>
