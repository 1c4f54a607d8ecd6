package wire

import (
	"encoding/json"
	"fmt"

	"countersign/internal/llm"
)

// PlainRoot returns the tool with a schema whose root is a plain object. With
// oneOf, anyOf or allOf there, Anthropic and OpenAI refuse the whole request.
// Those move into the description and lend the root their properties; the gate
// still validates against the schema as written.
func PlainRoot(tool llm.Tool) (llm.Tool, error) {
	root := Object{}
	if Present(tool.Parameters) {
		if err := json.Unmarshal(tool.Parameters, &root); err != nil {
			return tool, fmt.Errorf("schema of %s: %w", tool.Name, err)
		}
	}
	plain := root.Text("type") == "object"
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		branches, ok := root[keyword]
		if !ok {
			continue
		}
		plain = false
		delete(root, keyword)
		tool.Description += fmt.Sprintf("\n\nThe arguments must also fit this JSON Schema: {%q:%s}", keyword, branches)
		if err := lendProperties(root, branches); err != nil {
			return tool, fmt.Errorf("schema of %s: %w", tool.Name, err)
		}
	}
	if plain {
		return tool, nil
	}
	root.SetText("type", "object")
	var err error
	tool.Parameters, err = Marshal(root)
	return tool, err
}

// lendProperties adds the branches' properties to the root's. One that the
// branches declare in different ways may be any of them.
func lendProperties(root Object, branches json.RawMessage) (err error) {
	properties := Object{}
	if Present(root["properties"]) {
		if err := json.Unmarshal(root["properties"], &properties); err != nil {
			return err
		}
	}
	var list []struct {
		Properties Object `json:"properties"`
	}
	_ = json.Unmarshal(branches, &list) // a branch such as `true` has nothing to lend
	ways := map[string][]json.RawMessage{}
	for _, branch := range list {
		for name, schema := range branch.Properties {
			if _, own := properties[name]; !own {
				ways[name] = append(ways[name], schema)
			}
		}
	}
	for name, schemas := range ways {
		properties[name] = schemas[0]
		if len(schemas) > 1 {
			if properties[name], err = Marshal(map[string][]json.RawMessage{"anyOf": schemas}); err != nil {
				return err
			}
		}
	}
	root["properties"], err = Marshal(properties)
	return err
}
