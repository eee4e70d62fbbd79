mcp_servers:
  files:
    command: npx
    args: [-y, "@modelcontextprotocol/server-filesystem@2026.8.31", "${workspaceFolder}"]
    tools:
      include: [read_text_file, list_directory]
  shop:
    command: uvx
    # This server does not start with version 2 of the mcp package.
    args: [--with, "mcp<2", "mcp-server-sqlite==2025.4.25", --db-path, "${workspaceFolder}/shop.db"]
    tools:
      # Nothing that writes is offered.
      include: [read_query, list_tables, describe_table]
      resources: false
      prompts: false
