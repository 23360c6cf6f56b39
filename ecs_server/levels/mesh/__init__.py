"""Imports 3D levels from glTF and OBJ files."""
