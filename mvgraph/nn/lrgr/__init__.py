"""LRGR's network and losses."""
