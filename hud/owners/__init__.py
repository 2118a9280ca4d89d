"""Who owns a test or a file, from CODEOWNERS and `# Owner(s):` lines."""
