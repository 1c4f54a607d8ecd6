package compatible

import (
	"cmp"
	"encoding/json"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/llm/wire"
)

// fragment is a piece of a call.
type fragment struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string      `json:"name"`
		Arguments wire.Quoted `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content"`
}

// calls joins fragments. The index alone will not do: some servers put every
// call at index 0, with or without ids, and some give each fragment a new id.
type calls struct {
	list []*call
	open map[int]*call
}

type call struct {
	id, name  string
	arguments strings.Builder
	extra     json.RawMessage
	follows   *call // the call before it at the same index
}

func (cs *calls) add(f fragment) {
	c := cs.open[f.Index]
	if c == nil || c.endedBy(f) {
		if cs.open == nil {
			cs.open = map[int]*call{}
		}
		c = &call{follows: c}
		cs.open[f.Index], cs.list = c, append(cs.list, c)
	}
	c.id = cmp.Or(c.id, f.ID)
	if f.Function.Name != c.name {
		c.name += f.Function.Name
	}
	c.arguments.WriteString(string(f.Function.Arguments))
	if approval.Present(f.ExtraContent) {
		c.extra = f.ExtraContent
	}
}

func (c *call) endedBy(f fragment) bool {
	if f.Function.Name == "" || c.name == "" {
		return false
	}
	return f.ID != "" && f.ID != c.id || approval.Arguments(c.arguments.String()).IsObject()
}

// isEcho reports whether a server only repeated the call before, as some do in
// their last chunk. Taken for a new call, it would run the tool twice.
func (c *call) isEcho() bool {
	before := c.follows
	if before == nil || c.name != before.name {
		return false
	}
	if c.arguments.Len() == 0 {
		return c.id == "" || c.id == before.id
	}
	return c.id != "" && c.id == before.id && c.arguments.String() == before.arguments.String()
}

func (cs *calls) whole() []toolCall {
	var whole []toolCall
	for _, c := range cs.list {
		if !c.isEcho() {
			whole = append(whole, toolCall{ID: c.id, Type: "function", Function: function{c.name, c.arguments.String()}, ExtraContent: c.extra})
		}
	}
	return whole
}
