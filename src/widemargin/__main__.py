"""Lets `python -m widemargin` stand for `widemargin`."""

from widemargin.cli.app import main

main()
