package api_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"countersign/internal/app/api"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/audit"
	"countersign/internal/httpdoor"
	"countersign/internal/sse"
)

// document is what the tests read of openapi.yaml.
type document struct {
	Paths      map[string]map[string]operation
	Components struct {
		Parameters map[string]parameter
		Responses  map[string]payload
		Schemas    map[string]struct{ Enum []string }
	}

	operations map[string]operation // by "METHOD /path"
	router     *http.ServeMux
	schemas    map[string]*jsonschema.Schema // by $ref
}

type operation struct {
	Parameters  []parameter
	RequestBody payload `yaml:"requestBody"`
	Responses   map[string]payload
}

type parameter struct {
	Ref      string `yaml:"$ref"`
	Name, In string
	Schema   struct{ Enum []string }
}

type payload struct {
	Ref     string `yaml:"$ref"`
	Content map[string]struct {
		Schema struct {
			Ref string `yaml:"$ref"`
		}
	}
}

func refName(ref string) string { return ref[strings.LastIndex(ref, "/")+1:] }

var openAPI = sync.OnceValues(func() (*document, error) {
	text, err := os.ReadFile("openapi.yaml")
	if err != nil {
		return nil, err
	}
	doc := &document{operations: map[string]operation{}, router: http.NewServeMux(), schemas: map[string]*jsonschema.Schema{}}
	var tree any
	for _, into := range []any{doc, &tree} {
		if err := yaml.Unmarshal(text, into); err != nil {
			return nil, err
		}
	}
	for path, methods := range doc.Paths {
		for method, op := range methods {
			route := strings.ToUpper(method) + " " + path
			doc.operations[route] = op
			doc.router.Handle(route, http.NotFoundHandler())
		}
	}
	closeObjects(tree)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("urn:openapi", tree); err != nil {
		return nil, err
	}
	for name := range doc.Components.Schemas {
		ref := "#/components/schemas/" + name
		if doc.schemas[ref], err = compiler.Compile("urn:openapi" + ref); err != nil {
			return nil, err
		}
	}
	return doc, nil
})

// closeObjects makes a field that is not described an error. The document
// itself leaves replies open, so that clients survive a new field.
func closeObjects(node any) {
	if object, isObject := node.(map[string]any); isObject {
		for _, child := range object {
			closeObjects(child)
		}
		if object["properties"] != nil {
			object["additionalProperties"] = false
		}
	}
}

func (doc *document) check(p payload, contentType string, body []byte) error {
	if p.Ref != "" {
		p = doc.Components.Responses[refName(p.Ref)]
	}
	mediaType, _, _ := mime.ParseMediaType(contentType)
	content, described := p.Content[mediaType]
	if !described {
		return fmt.Errorf("the content type %q is not described", contentType)
	}
	if content.Schema.Ref == "" {
		return nil
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	return doc.schemas[content.Schema.Ref].Validate(value)
}

// described is a transport that fails the test on a reply that openapi.yaml does not describe.
type described struct{ t testing.TB }

func (d described) RoundTrip(r *http.Request) (*http.Response, error) {
	doc, err := openAPI()
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	read := io.ReadAll
	if resp.Header.Get("Content-Type") == httpdoor.EventStream {
		read = throughFirstRun
	}
	body, err := read(resp.Body)
	if err != nil {
		return nil, err
	}
	inner := r.Clone(r.Context())
	inner.URL.Path, inner.URL.RawPath = strings.TrimPrefix(r.URL.Path, api.Prefix), ""
	_, route := doc.router.Handler(inner)
	response := doc.operations[route].Responses[strconv.Itoa(resp.StatusCode)]
	if resp.StatusCode >= http.StatusBadRequest {
		response = doc.Components.Responses["Problem"]
	}
	assert.NoError(d.t, doc.check(response, resp.Header.Get("Content-Type"), body), "%s answered %d", route, resp.StatusCode)
	copied := *resp
	copied.Body = io.NopCloser(bytes.NewReader(body))
	return &copied, nil
}

// throughFirstRun lets an event stream, which has no end, be asked for like any other route.
func throughFirstRun(stream io.Reader) (body []byte, _ error) {
	for e, err := range sse.Read(stream, 1<<26) {
		if body = append(body, e.Data...); err != nil || e.Type == "run" {
			return body, err
		}
	}
	return body, io.ErrUnexpectedEOF
}

func TestDescriptionHasExactlyTheRoutes(t *testing.T) {
	doc := ok(openAPI())(t)
	routes := api.Routes()
	routes["GET /openapi.yaml"] = nil
	assert.Len(t, doc.operations, len(routes))
	for route, query := range routes {
		require.Contains(t, doc.operations, route)
		var inQuery []string
		for _, p := range doc.operations[route].Parameters {
			if p.Ref != "" {
				p = doc.Components.Parameters[refName(p.Ref)]
				require.NotEmpty(t, p.Name, route)
			}
			if p.In == "query" && p.Name != "wait" {
				inQuery = append(inQuery, p.Name)
			}
			if p.Name == "format" {
				assert.Equal(t, fmt.Sprint(audit.Formats()), fmt.Sprint(p.Schema.Enum))
			}
		}
		assert.ElementsMatch(t, query, inQuery, route)
	}
	assert.Equal(t, fmt.Sprint(approval.Decisions()), fmt.Sprint(doc.Components.Schemas["Decision"].Enum))
	assert.Equal(t, fmt.Sprint(approval.Outcomes()), fmt.Sprint(doc.Components.Schemas["Outcome"].Enum))
}

// A refusal of an unknown field lists the fields that the handler reads.
func TestDescriptionHasExactlyTheFieldsOfEachBody(t *testing.T) {
	doc, client := ok(openAPI())(t), newDoor(t).as("director")
	for route, op := range doc.operations {
		if !strings.HasPrefix(route, "POST") {
			continue
		}
		var problem apptest.Problem
		require.NoError(t, json.Unmarshal(do(t, client, strings.Replace(route, "{id}", "x", 1), `{"colour":1}`).Body, &problem))
		_, taken, _ := strings.Cut(strings.TrimSuffix(problem.Detail, "."), "It takes ")
		fields := []string{"none"}
		if ref := op.RequestBody.Content["application/json"].Schema.Ref; ref != "" {
			fields = slices.Collect(maps.Keys(doc.schemas[ref].Properties))
		}
		assert.ElementsMatch(t, fields, strings.Split(taken, ", "), route)
	}

	client.Token = ""
	assert.Equal(t, ok(os.ReadFile("openapi.yaml"))(t), do(t, client, "GET /openapi.yaml", "").Body)
}
