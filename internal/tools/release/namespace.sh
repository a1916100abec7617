#!/usr/bin/env bash
# Moves the source tree from the provider's local address to NAMESPACE/pve. See RELEASING.md.
set -euo pipefail
cd "$(dirname "$0")/../../.."

old=terraform.local/pve-k8s/pve
if [[ $# != 1 || ! $1 =~ ^[a-z0-9]+(-[a-z0-9]+)*$ ]]; then
  echo "usage: $0 NAMESPACE, the GitHub user or organisation, in lower case" >&2
  exit 2
fi
new=$1/pve
if ! grep -qF "$old" GNUmakefile; then
  echo "This tree has already moved from $old." >&2
  exit 1
fi

replace() { OLD=$old NEW=$1 perl -pi -e 's/\Q$ENV{OLD}\E/$ENV{NEW}/g' "${@:2}"; }

# A mirror's folders and the plugin server need a host. The demo and the benchmark run only tofu.
replace "registry.terraform.io/$new registry.opentofu.org/$new" GNUmakefile
replace "registry.terraform.io/$new" internal/provider/provider.go
replace "registry.opentofu.org/$new" internal/tools/{demo,bench}/*.go

# Without a host, each CLI asks its own registry.
git grep -lF "$old" -- ':!RELEASING.md' ':!internal/tools/release' | while read -r file; do
  replace "$new" "$file"
done
