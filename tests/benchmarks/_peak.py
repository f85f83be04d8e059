import re
from pathlib import Path


def get_peak_memory():
    """This process's peak memory in bytes, on Linux. `getrusage` would count its parent's too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
