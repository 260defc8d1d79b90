"""Flags in; the result of one public function out."""
