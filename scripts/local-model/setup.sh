# shellcheck shell=bash
# The steps of ./quickstart that install things. Everything goes into one cache folder.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/subagent/quickstart
model=smollm3
weights=$cache/$model.gguf
mkdir -p "$cache"

step() { printf '\n==> %s\n' "$*" >&2; }

has_rust() {
    local version
    version=$(cargo --version 2>/dev/null) || return 1
    version=${version#cargo 1.}
    [[ ${version%%.*} -ge 95 ]] && command -v cc >/dev/null
}

describe_downloads() {
    local missing=()
    has_rust || [[ -f $cache/rust/ready ]] || missing+=("Rust and a C compiler, from conda-forge (0.5 GB)")
    [[ -f $cache/ollama/ready ]] || missing+=("Ollama, from conda-forge (0.1 GB)")
    [[ -f $weights ]] || missing+=("SmolLM3-3B from huggingface.co (6.2 GB, kept as 1.8 GB), and Python to convert it")
    if [[ ${#missing[@]} -gt 0 ]]; then
        step "This will download into $cache, which you can delete at any time:"
        printf '    %s\n' "${missing[@]}" >&2
    fi
}

ensure_micromamba() {
    PATH=$PATH:$cache/bin
    command -v micromamba >/dev/null && return
    local platform
    case $(uname -sm) in
        "Linux x86_64") platform=linux-64 ;;
        "Linux aarch64") platform=linux-aarch64 ;;
        "Darwin x86_64") platform=osx-64 ;;
        "Darwin arm64") platform=osx-arm64 ;;
        *) echo "error: $(uname -sm) is not supported; use Linux or macOS" >&2 && exit 1 ;;
    esac
    step "Downloading micromamba, which installs the rest"
    curl --fail --location --progress-bar --create-dirs --output "$cache/bin/partial" \
        "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform"
    chmod +x "$cache/bin/partial"
    mv "$cache/bin/partial" "$cache/bin/micromamba"
}

# conda_install FOLDER PACKAGE...
conda_install() {
    local prefix=$cache/$1
    shift
    [[ -f $prefix/ready ]] && return
    ensure_micromamba
    step "Installing $*"
    rm -rf "$prefix"
    HOME=$cache micromamba create --yes --no-rc --root-prefix "$cache/mamba" --prefix "$prefix" \
        --override-channels --channel conda-forge "$@" >&2
    touch "$prefix/ready"
}

ensure_rust() {
    has_rust && return
    conda_install rust 'rust>=1.95' c-compiler
    PATH=$cache/rust/bin:$PATH
}

ensure_ollama() {
    conda_install ollama 'ollama=*=cpu*'
}

ensure_weights() {
    [[ -f $weights ]] && return
    conda_install python 'python=3.12' pip
    "$cache/python/bin/python" -m pip install --quiet --no-cache-dir --root-user-action ignore \
        --requirement "$here/requirements.txt"
    step "Downloading and converting the model"
    HF_HOME=$cache/download HF_HUB_DISABLE_IMPLICIT_TOKEN=1 \
        "$cache/python/bin/python" "$here/fetch_model.py" "$weights.partial"
    mv "$weights.partial" "$weights"
    rm -rf "$cache/download" "$cache/python"
}

# Serves the model on a free port until this script ends, apart from any Ollama of your own.
start_ollama() {
    local port=11500
    while (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do port=$((port + 1)); done
    ollama_host=127.0.0.1:$port
    local ollama=(env -i PATH="$PATH" HOME="$cache" OLLAMA_HOST="$ollama_host" OLLAMA_NO_CLOUD=1 "$cache/ollama/bin/ollama")
    step "Starting Ollama on $ollama_host"
    "${ollama[@]}" serve >"$cache/ollama.log" 2>&1 &
    server=$!
    trap 'kill "$server" 2>/dev/null && wait "$server"' EXIT
    until "${ollama[@]}" list >/dev/null 2>&1; do
        kill -0 "$server" 2>/dev/null || { echo "error: Ollama stopped; see $cache/ollama.log" >&2 && exit 1; }
        sleep 0.2
    done
    if ! cmp -s "$here/Modelfile" "$cache/Modelfile" || ! "${ollama[@]}" show "$model" >/dev/null 2>&1; then
        cp -f "$here/Modelfile" "$cache/Modelfile"
        "${ollama[@]}" create "$model" --file "$cache/Modelfile" 2>>"$cache/ollama.log"
    fi
}
