# Sourced by the other scripts. It moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

root=github.com/retry/retry
adapters=(retrygrpc retryotel retryriver)
public_modules=(. "${adapters[@]}")
commands=(retryfix) # modules that users install, and do not import
modules=("${public_modules[@]}" "${commands[@]}" bench e2e)

# module_path DIR prints the path of the module in DIR.
module_path() {
	if [ "$1" = . ]; then echo "$root"; else echo "$root/$1"; fi
}

# pseudo_version COMMIT prints the version under which `go get` finds a commit.
pseudo_version() {
	TZ=UTC git log -1 --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd-%h "$1"
}

# tool NAME installs a tool at its pinned version, and prints its path.
tool() {
	local package
	case $1 in
	golangci-lint) package=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0 ;;
	wazero) package=github.com/tetratelabs/wazero/cmd/wazero@v1.12.0 ;;
	apidiff) package=golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5 ;;
	esac
	GOBIN=$PWD/.tools go install "$package" >&2 && echo "$PWD/.tools/$1"
}

fail() {
	echo "$*" >&2
	exit 1
}
