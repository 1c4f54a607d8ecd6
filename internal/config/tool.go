package config

import (
	"encoding/json"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// WaitTool is the gateway's own tool, whose name no other may have.
const WaitTool = "wait_for_approval"

// ServerOf returns the MCP server whose tool has this name, if there is one.
func (c *Config) ServerOf(tool string) (string, bool) {
	for server := range c.MCPServers {
		if strings.HasPrefix(tool, server+"__") {
			return server, true
		}
	}
	return "", false
}

func readServer(name string, v value) MCPServer {
	o := v.object()
	defer o.close()
	command, env, url := o.get("command"), o.get("env"), o.get("url")
	server := MCPServer{Command: list(command, value.verbatim), Env: table(env, value.verbatim), URL: url.url()}
	server.Headers, server.Auth = readAccess(o)
	if command.is(yaml.ScalarNode) && strings.Contains(command.text(), " ") {
		command.fail("write the program and its arguments as a list: [program, argument]")
	}
	switch {
	case strings.Contains(name+"_", "__"):
		v.fail("a server's name cannot contain __ or end in _, because __ separates it from its tools' names")
	case command.blank() == url.blank():
		v.fail("needs either command or url, and not both")
	case url.set() && !env.blank():
		env.fail("applies only to a command; use headers with a url")
	case command.set() && len(server.Headers) > 0:
		v.r.fail(v.path+".headers", "apply only to a url; use env with a command")
	case command.set() && server.Auth != nil:
		v.r.fail(v.path+".auth", "applies only to a url; use env with a command")
	}
	return server
}

func (c *Config) readTool(name string, v value) Tool {
	o := v.object()
	defer o.close()
	description, parameters, http, external := o.get("description"), o.get("parameters"), o.get("http"), o.get("external")
	tool := Tool{
		Title:       o.get("title").text(),
		Description: description.text(),
		Amount:      optional(o.get("amount"), readAmount),
		Team:        o.get("team").team(),
		Editable:    o.get("editable").words(),
		Facts:       optional(o.get("facts"), readFacts),
		Timeout:     o.get("timeout").duration(30 * time.Second),
		Idempotent:  o.get("idempotent").flag(),
		External:    external.flag(),
		HTTP:        optional(http, readHTTP),
	}
	if server, ok := c.ServerOf(name); ok {
		for _, v := range []value{description, parameters, http, external} {
			if v.set() {
				v.fail("cannot be set for a tool of the MCP server %q; remove it, or rename the tool", server)
			}
		}
		return tool
	}
	tool.Parameters = readSchema(parameters)
	switch {
	case name == WaitTool:
		v.fail("the MCP gateway has a tool of this name; choose another")
	case tool.HTTP != nil && tool.External:
		v.fail("has both http and external: true; keep one")
	case tool.HTTP == nil && !tool.External:
		v.fail("needs http: {url: ...} or external: true, or a name of the form <server>__<tool> for one of mcp_servers")
	}
	return tool
}

func readSchema(v value) json.RawMessage {
	if v.is(yaml.MappingNode) {
		return v.json()
	}
	if v.set() {
		v.fail("must be a JSON Schema, such as {type: object, properties: {order: {type: string}}}")
	}
	return json.RawMessage(`{"type":"object"}`)
}

func readFacts(v value) Facts {
	o := v.object()
	defer o.close()
	facts := Facts{URL: o.get("url").required("where to GET the facts").urlTemplate(), Refresh: o.get("refresh").flag()}
	facts.Headers, facts.Auth = readAccess(o)
	return facts
}
