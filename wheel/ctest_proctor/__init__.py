"""Proctor has no Python interface. This distribution installs its binary and CMake package."""
