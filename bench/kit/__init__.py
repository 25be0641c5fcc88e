"""Tests and measures schuss on a bare, offline GPU machine, in one command."""
