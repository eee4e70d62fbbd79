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
      # Every new issue asks, and a comment on a duplicate never does.
      ask: [create_issue]
      allow: [add_comment]
      resources: false
      prompts: false
