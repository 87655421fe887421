"""What `import jostle` offers to users' programs: see docs/python.md."""
