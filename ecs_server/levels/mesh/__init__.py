"""Imports 3D levels from glTF and OBJ files. Only loading such a level imports this package."""
