# What try-servers.mjs starts, and one harmless call for each. $WORK is a git repository that holds note.txt and page.html,
# and $PAGE a loopback address that serves the same page.

# Every local entry of the catalog that needs no account. `args` and `env` are added to the entry as installed.
catalog:
  chrome-devtools:
    args: [--headless, --isolated, --no-performance-crux, --executablePath, $BROWSER]
    call: [new_page, { url: $PAGE }]
    expect: $PAGE
  context7:
    env: { CONTEXT7_API_URL: $PAGE }
    call: [resolve-library-id, { libraryName: garden, query: garden }]
    expect: /sample/garden
  everything:
    call: [get-sum, { a: 2, b: 3 }]
    expect: is 5
  fetch:
    args: [--allow-private-ips]
    call: [fetch, { url: $PAGE, raw: true }]
    expect: The beans are up
  filesystem:
    call: [read_text_file, { path: note.txt }]
    expect: The beans are up
  git:
    call: [git_status, { repo_path: $WORK }]
    expect: note.txt
  memory:
    call: [create_entities, { entities: [{ name: Beans, entityType: plant, observations: [] }] }]
    expect: Beans
  playwright:
    args: [--headless, --isolated, --executable-path, $BROWSER]
    call: [browser_navigate, { url: $PAGE }]
    expect: "Page Title: Garden"
  sequential-thinking:
    call: [sequentialthinking, { thought: Plant, thoughtNumber: 1, totalThoughts: 1, nextThoughtNeeded: false }]
    expect: thoughtHistoryLength
  time:
    call: [convert_time, { source_timezone: UTC, time: "12:00", target_timezone: Asia/Tokyo }]
    expect: T21:00

# Much-downloaded servers that can do their work with no network.
others:
  dbhub:
    command: [npx, -y, "@bytebase/dbhub@1.4.0", --transport, stdio, --demo]
    call: [execute_sql, { sql: SELECT 6 * 7 }]
    expect: "42"
  eslint:
    command: [npx, -y, "@eslint/mcp@0.3.13"]
    call: [lint-files, { filePaths: [$WORK/eslint.config.mjs] }]
    expect: errorCount
  mongodb:
    command: [npx, -y, mongodb-mcp-server@3.0.4, --readOnly, --telemetry, disabled]
    call: [list-connections, {}]
    expect: onnection
  n8n-nodes:
    command: [npx, -y, n8n-mcp@2.87.0]
    env: { MCP_MODE: stdio, N8N_MCP_TELEMETRY_DISABLED: "true" }
    call: [search_nodes, { query: webhook }]
    expect: nodes-base.webhook
  repomix:
    command: [npx, -y, repomix@1.18.1, --mcp]
    call: [pack_codebase, { directory: $WORK }]
    expect: note.txt
  arxiv:
    command: [uvx, arxiv-mcp-server==0.8.2]
    call: [list_papers, {}]
    expect: total_papers
  duckdb:
    # It names no upper version of mcp, and does not start with version 2.
    command: [uvx, --with, mcp<2, mcp-server-duckdb==1.1.0, --db-path, $WORK/duck.db]
    call: [query, { query: SELECT 6 * 7 }]
    expect: "42"
  excel:
    command: [uvx, excel-mcp-server==2.2.2, stdio]
    call: [create_workbook, { path: $WORK/book.xlsx }]
    expect: book.xlsx
  markitdown:
    command: [uvx, markitdown-mcp==0.0.1a8]
    call: [convert_to_markdown, { uri: file://$WORK/page.html }]
    expect: "# The beans are up"
  motherduck:
    command: [uvx, mcp-server-motherduck==1.1.0, --db-path, ":memory:", --read-write]
    call: [execute_query, { sql: SELECT 6 * 7 }]
    expect: "42"
