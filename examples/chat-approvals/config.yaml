mcp_servers:
  files:
    command: npx
    args: [-y, "@modelcontextprotocol/server-filesystem@2026.8.31", "${workspaceFolder}"]
    tools:
      include: [list_directory, read_text_file, write_file]
