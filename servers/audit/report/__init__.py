"""An audit as one self-contained page, and the writing of report files."""
