#!/usr/bin/env bash
# Download packages of a later Debian, and unpack those whose files match a pattern into a folder.
#
#   unpack-debian.sh FOLDER SUITE PATTERN PACKAGE...
#
# apt works on private lists, so nothing outside FOLDER changes.
set -euo pipefail
folder=$1 suite=$2 pattern=$3
shift 3

apt=$folder/apt
mkdir -p "$apt"/{lists/partial,cache/archives/partial,none}
touch "$apt/status"
# shellcheck disable=SC2016  # apt's own placeholder
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Origin: Debian" "Label: Debian" | sort -u | head -n 1)
if [[ -z $mirror ]]; then
    echo "unpack-debian: found no Debian mirror. Run: apt-get update" >&2
    exit 1
fi
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$apt/sources.list"
options=(-qq -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/none"
    -o "Dir::State::Lists=$apt/lists" -o "Dir::State::Status=$apt/status" -o "Dir::Cache=$apt/cache"
    -o Acquire::Languages=none)
apt-get "${options[@]}" update
apt-get "${options[@]}" --yes --download-only --no-install-recommends install "$@"
for package in "$apt"/cache/archives/*.deb; do
    [[ ! ${package##*/} =~ ^($pattern) ]] || dpkg-deb --extract "$package" "$folder"
done
rm -r "$apt"
