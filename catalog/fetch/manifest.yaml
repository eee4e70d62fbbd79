manifest_version: 1
name: fetch
description: Fetch a web page as Markdown
source: https://github.com/modelcontextprotocol/servers/tree/main/src/fetch

transport:
  type: stdio
  command: uvx
  args: ["mcp-server-fetch==2026.10.24"]

sandbox:
  write: []
  network: true

suggest:
  keywords: [http, url, download]

post_install: |
  It refuses addresses on your own network. To be asked before each fetch, set tools.ask: [fetch] in its entry.
