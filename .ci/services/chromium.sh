# Debian's Chromium, for the web console. ELIZA_TEST_CHROMIUM is the path of the program.

if ! command -v chromium >/dev/null; then
    command -v apt-get >/dev/null || die "$service is not on PATH. Install it, and put it there."
    apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    "${apt[@]}" update >>"$scratch/log" 2>&1
    "${apt[@]}" install --no-install-recommends chromium fonts-liberation >>"$scratch/log" 2>&1
fi

export ELIZA_TEST_CHROMIUM
ELIZA_TEST_CHROMIUM=$(command -v chromium)
