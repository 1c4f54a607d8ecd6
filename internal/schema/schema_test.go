package schema_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/schema"
)

func TestOlderSpellingsBecomeTodays(t *testing.T) {
	for old, want := range map[string]string{
		`{"minimum":0.10,"exclusiveMinimum":true}`:                             `{"exclusiveMinimum":0.10}`,
		`{"items":{"exclusiveMaximum":true,"maximum":9007199254740993}}`:       `{"items":{"exclusiveMaximum":9007199254740993}}`,
		`{"minimum":1,"exclusiveMinimum":false}`:                               `{"minimum":1}`,
		`{"exclusiveMinimum":true}`:                                            `{"exclusiveMinimum":true}`,
		`{"required":null,"properties":null,"const":null,"default":null}`:      `{"const":null,"default":null}`,
		`{"properties":{"z":{"required":true},"a":{"required":false}}}`:        `{"properties":{"z":{},"a":{}},"required":["z"]}`,
		`{"items":[{"type":"string"}],"additionalItems":false}`:                `{"prefixItems":[{"type":"string"}],"items":false}`,
		`{"properties":{"required":{"default":{"required":null}},"items":{}}}`: `{"properties":{"required":{"default":{"required":null}},"items":{}}}`,
	} {
		assert.Equal(t, want, string(schema.Modern(json.RawMessage(old))))
	}
}

func TestIncompleteSchemasAreCompleted(t *testing.T) {
	const open = `{"type":"object","properties":{},"additionalProperties":true}`
	for written, want := range map[string]string{
		``: open, `{"type":"object"}`: open,
		`{"type":"object","additionalProperties":false}`:                                                   `{"type":"object","additionalProperties":false,"properties":{}}`,
		`{"type":"object","properties":{"z":{"type":["array","null"]},"a":{"anyOf":[{"type":"object"}]}}}`: `{"type":"object","properties":{"z":{"type":["array","null"],"items":{}},"a":{"anyOf":[` + open + `]}}}`,
	} {
		assert.Equal(t, want, string(schema.NewPortable(json.RawMessage(written)).Schema))
	}
}

func TestARootOfChoicesLendsItsProperties(t *testing.T) {
	p := schema.NewPortable(json.RawMessage(`{"properties":{"own":{"type":"string"}},"required":["own"],"not":{"required":["id"]},"anyOf":[
		true, {"properties":{"own":{},"by":{"const":"id"},"id":{"type":"integer"}}}, {"properties":{"by":{"const":"email"}}}]}`))
	assert.JSONEq(t, `{"type":"object","required":["own"],"properties":{
		"own":{"type":"string"},"id":{"type":"integer"},"by":{"anyOf":[{"const":"id"},{"const":"email"}]}}}`, string(p.Schema))
	assert.Regexp(t, `^{"anyOf":\[.*"not":`, string(p.Constraint))
}

func TestNamesAreReplacedAndRestored(t *testing.T) {
	long := strings.Repeat("n", 65)
	p := schema.NewPortable(json.RawMessage(`{"properties":{"$top":{"description":"How many."},"@top":{"$ref":"#/properties/%24top"},
		"lines":{"items":{"properties":{"metadata[order]":true,"` + long + `":{}}}}},"required":["$top"]}`))
	require.ElementsMatch(t, []string{"$top", "@top", "metadata[order]", long}, slices.Collect(maps.Values(p.Aliases)))
	alias := map[string]string{}
	for declared, name := range p.Aliases {
		assert.Regexp(t, `^[A-Za-z0-9_.-]{1,64}$`, declared)
		alias[name] = declared
	}
	top, order := alias["$top"], alias["metadata[order]"]
	assert.Contains(t, string(p.Schema), `"`+top+`":{"description":"Stands for \"$top\". How many."}`)
	assert.Contains(t, string(p.Schema), `"required":["`+top+`"]`)
	assert.Contains(t, string(p.Schema), `"#/properties/`+top+`"`)

	assert.Equal(t, `{"$top": 500.10, "lines":[{"metadata[order]":"`+top+`"}], "note":"\"`+top+`\":", "$top":1}`,
		p.Aliases.Restore(`{"`+top+`" : 500.10, "lines":[{"`+order+`":"`+top+`"}], "note":"\"`+top+`\":", "$top":1}`))
}
