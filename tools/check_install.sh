#!/usr/bin/env bash
# Installs the last commit as a user would, with no extras, and runs it outside the checkout.
# Usage: tools/check_install.sh wheel|git|oldest|newest [PYTHON]
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD kind=$1 python=${2:-python3}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
"$python" -m venv "$folder/venv"
bin=$folder/venv/bin
git clone --quiet "$checkout" "$folder/source"
cd "$folder"

# uv builds the sdist, and then the wheel from the sdist alone.
build_wheel() {
  uv build --python "$bin/python" --out-dir dist source >build.log 2>&1 || { cat build.log && exit 1; }
}
install() { uv pip install --quiet --python "$bin/python" "$@"; }

case $kind in
  wheel | newest)
    build_wheel
    install dist/*.whl
    ;;
  git) "$bin/pip" install --quiet "git+file://$folder/source" ;;
  oldest)
    python "$checkout/tools/lower_bounds.py" source/pyproject.toml >oldest.txt
    export UV_CONSTRAINT=$folder/oldest.txt UV_BUILD_CONSTRAINT=$folder/oldest.txt
    build_wheel
    install dist/*.whl
    ;;
  *) echo "There is no check called $kind." >&2 && exit 2 ;;
esac

rm -rf source/src
unset PYTHONPATH
"$bin/widemargin" demo

if [ "$kind" = oldest ] || [ "$kind" = newest ]; then
  install "$(echo dist/*.whl)[onnx,report,dask]" --group source/pyproject.toml:test-tools
  "$bin/python" --version
  uv pip freeze --quiet --python "$bin/python" | paste -sd ' '
  cd source
  # These tests compare us with the one release of scikit-learn that the `test` group names.
  # Old releases use what their own dependencies have since deprecated.
  # shellcheck disable=SC2086
  "$bin/pytest" -q -n auto -W ignore::DeprecationWarning --ignore tests/compat ${TESTS:-tests}
fi
