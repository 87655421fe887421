#!/bin/sh
# Installs Jostle outside the checkout, from a built wheel and then from its git URL, and runs the
# loop from each with the default config. Run from the repository, after `make install`.
set -eu
repository=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
.venv/bin/python -m build --wheel --outdir "$work" >/dev/null
cd "$work"
"$repository/.venv/bin/python" -m venv venv
venv/bin/pip install --quiet numpy setuptools
venv/bin/pip install --quiet --no-cache-dir --no-build-isolation pybullet
for source in ./jostle-*.whl "git+file://$repository"; do
    echo "== $source"
    venv/bin/pip install --quiet "$source"
    venv/bin/jostle run store --episodes 1
    venv/bin/jostle verify store
    venv/bin/pip uninstall --quiet --yes jostle
    rm -r store
done
