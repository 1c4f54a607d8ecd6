package config

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/currency"
)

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
	command, env, url, headers := o.get("command"), o.get("env"), o.get("url"), o.get("headers")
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
	case command.set() && !headers.blank():
		headers.fail("apply only to a url; use env with a command")
	}
	return MCPServer{Command: list(command, value.verbatim), Env: table(env, value.verbatim), URL: url.url(), Headers: headers.headers()}
}

func (c *Config) readTool(name string, v value) Tool {
	o := v.object()
	defer o.close()
	description, parameters, http, external := o.get("description"), o.get("parameters"), o.get("http"), o.get("external")
	tool := Tool{
		Title:       o.get("title").text(),
		Description: description.text(),
		Amount:      optional(o.get("amount"), readAmount),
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
	case name == "wait_for_approval":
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

func readAmount(v value) Amount {
	if v.is(yaml.ScalarNode) {
		v.fail("write it as {argument: NAME, currency: CODE}, where currency is optional")
	}
	o := v.object()
	defer o.close()
	code, minor := o.get("currency"), o.get("minor_units")
	amount := Amount{
		Argument:   o.get("argument").required("the name of the argument that holds the amount").word(),
		Currency:   strings.ToUpper(code.text()),
		MinorUnits: minor.flag(),
	}
	if amount.Currency != "" && !isCurrency(amount.Currency) {
		code.fail("%q is not an ISO 4217 code such as EUR, USD or JPY", code.text())
	}
	if amount.MinorUnits && amount.Currency == "" {
		minor.fail("needs a currency, which says how many decimals there are")
	}
	return amount
}

func isCurrency(code string) bool {
	newerThanLibrary := []string{"MRU", "SLE", "UYW", "VED", "VES", "XAD", "XCG", "ZWG"}
	_, err := currency.ParseISO(code)
	return err == nil || slices.Contains(newerThanLibrary, code)
}

func readFacts(v value) Facts {
	o := v.object()
	defer o.close()
	return Facts{URL: o.get("url").required("where to GET the facts").template(), Headers: o.get("headers").headers()}
}

func readHTTP(v value) HTTP {
	o := v.object()
	defer o.close()
	return HTTP{
		Method:   o.get("method").choice("POST", "GET", "POST", "PUT", "PATCH", "DELETE"),
		URL:      o.get("url").required("where to send the request").template(),
		Encoding: o.get("encoding").choice("json", "json", "form"),
		Headers:  o.get("headers").headers(),
	}
}

// schema is the little of a tool's JSON Schema that other settings refer to.
type schema struct {
	Type       any
	Properties map[string]json.RawMessage
}

func parseSchema(text json.RawMessage) schema {
	var s schema
	if json.Unmarshal(text, &s) != nil {
		return schema{} // the schema's compiler says what is wrong with it
	}
	return s
}

// Properties returns the names of all the tool's arguments, or nil if its
// schema does not simply list them.
func (t Tool) Properties() []string {
	var keywords map[string]json.RawMessage
	if json.Unmarshal(t.Parameters, &keywords) != nil {
		return nil
	}
	for _, more := range []string{"$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "patternProperties", "additionalProperties"} {
		if value, ok := keywords[more]; ok && string(value) != "false" {
			return nil
		}
	}
	return keys(parseSchema(t.Parameters).Properties)
}

// checkArguments holds the settings that name an argument against the schema.
func (r *reader) checkArguments(path string, t Tool) {
	s, properties := parseSchema(t.Parameters), t.Properties()
	declared := func(path, name string) {
		if properties != nil && !slices.Contains(properties, name) {
			r.fail(path, "parameters has no property %q; %s", name, Suggest(name, properties))
		}
	}
	placeholders := func(path, url string) {
		for _, match := range placeholder.FindAllStringSubmatch(url, -1) {
			declared(path, match[1])
		}
	}
	if kind, ok := s.Type.(string); ok && kind != "object" {
		r.fail(path+".parameters.type", `must be "object", not %q: a call's arguments are one JSON object`, kind)
	}
	if t.Amount != nil {
		declared(path+".amount.argument", t.Amount.Argument)
		if kind, ok := parseSchema(s.Properties[t.Amount.Argument]).Type.(string); ok && kind != "number" && kind != "integer" {
			r.fail(path+".amount.argument", "%q has the type %s; an amount must be a number or an integer", t.Amount.Argument, kind)
		}
	}
	for i, name := range t.Editable {
		if name != "*" {
			declared(index(path+".editable", i), name)
		}
	}
	if t.HTTP != nil {
		placeholders(path+".http.url", t.HTTP.URL)
	}
	if t.Facts != nil {
		placeholders(path+".facts.url", t.Facts.URL)
	}
}
