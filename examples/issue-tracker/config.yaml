mcp_servers:
  tracker:
    command: uvx
    args: [gitea-mcp==0.5.1]
    env:
      GITEA_URL: ${GITEA_URL}
      GITEA_TOKEN: ${GITEA_TOKEN}
      FASTMCP_CHECK_FOR_UPDATES: "off"
    tools:
      include: [list_issues, create_issue, add_comment]
      # Filing destroys nothing, so it would not ask by itself.
      ask: [create_issue]
      resources: false
      prompts: false
