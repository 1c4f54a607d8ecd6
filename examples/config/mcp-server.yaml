# The MCP filesystem server behind the gate: reading is free, and every change waits for an editor.
# From the repository's root:
#
#   npm ci --prefix examples
#   export FILES_DIR=/path/to/a/folder
#   countersign check --config examples/config/mcp-server.yaml
#   countersign serve --config examples/config/mcp-server.yaml

providers:
  local: {kind: openai-compatible, base_url: "http://127.0.0.1:11434/v1", timeout: 5m}

mcp_servers:
  files:
    command: [node, examples/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js, "${FILES_DIR}"]

tools:
  files__write_file: {title: Write file, editable: [content]}

# Moving a file matches no rule, so it waits for review, as does any tool that the server adds later.
rules:
  - name: read
    tools: ["files__read_*", "files__list_*", files__directory_tree, files__search_files, files__get_file_info]
    then: allow
  - {name: write, tools: [files__write_file, files__edit_file], then: review, reason: This changes a file.}
  - {name: new-folder, tools: [files__create_directory], then: confirm}

agents:
  writer: # in the chat; needs `ollama pull qwen3`
    title: Writer
    instructions: You read and edit the documents in the allowed directory.
    models: [local/qwen3]
    tools: ["files__*"]
  files: # for your own MCP client, at /mcp/files; needs no model
    tools: ["files__*"]

roles:
  author: {use: [writer, files]}
  editor: {approve: [{tools: ["files__*"]}]}
  auditor: {audit: true}
  admin: {admin: true}
