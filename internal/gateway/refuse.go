package gateway

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"countersign/internal/approval"
	"countersign/internal/httpdoor"
)

// maxRefusedRead is how much of a refused message is read for its id. A client's first one is short.
const maxRefusedRead = 8 << 10

// rpcRefusal is a JSON-RPC error with the members of problem details. The Python
// and Go SDKs show the words of no other kind of body.
type rpcRefusal struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Error   jsonrpc.Error   `json:"error"`
	Status  int             `json:"status"`
	Code    approval.Code   `json:"code"`
	Detail  string          `json:"detail"`
}

// refuse answers a request that was not admitted.
func (x *exchange) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal := x.explain(err)
	if challenge := x.challenge(err); challenge != "" {
		w.Header().Set("WWW-Authenticate", challenge)
	}
	if x.credential == accessToken && refusal.Code == approval.Unauthenticated {
		// A client answers a 401 by authorizing again, and may never show why.
		x.Log.Info("an access token was refused", "request", x.id, "cause", refusal.Message)
	}
	// Programs rely on the other refusals being problem details.
	if x.credential == accessToken && refusal.Code == approval.Forbidden || refusal.Field == holdParameter {
		status := httpdoor.Status(refusal.Code)
		cause := jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: refusal.Message}
		x.writeJSON(w, status, rpcRefusal{"2.0", messageID(r), cause, status, refusal.Code, refusal.Message})
		return
	}
	httpdoor.Refuse(w, refusal)
}

// messageID returns nil, which is sent as null, if the id cannot be read.
func messageID(r *http.Request) json.RawMessage {
	var message struct{ ID json.RawMessage }
	if json.NewDecoder(io.LimitReader(r.Body, maxRefusedRead)).Decode(&message) != nil {
		return nil
	}
	return message.ID
}

func (x *exchange) writeJSON(w http.ResponseWriter, status int, v any) {
	if err := httpdoor.WriteJSON(w, status, "application/json", v); err != nil {
		httpdoor.Refuse(w, x.explain(err))
	}
}
