package tools_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// roughServer is written by hand, to do what an SDK would not let it. Its tool
// "reply" answers with the members in its argument, in which HUGE is 17 MiB.
type roughServer struct {
	dir   string
	habit string // on server/discover: "exits", "ignores", "is slow", or by default refuses
}

const roughTools = `{"tools":[
	{"name":"reply","inputSchema":{"type":"object"},"outputSchema":{"title":"Receipt"}},
	{"name":"wait","inputSchema":{"type":"object","required":null},"description":5},
	{"name":"older","inputSchema":{"type":"object","properties":{
		"amount":{"type":"number","minimum":0,"exclusiveMinimum":true,"maximum":9007199254740993,"required":true}}}},
	{"name":"ambiguous","inputSchema":{"type":"object","properties":{"amount":{"exclusiveMinimum":true}}}}]}`

type roughRequest struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments struct {
			Reply, Noise, Type string
			Status             int
		}
	}
}

// answer returns "" for none. The id comes last, as the TypeScript SDK writes it.
func (s roughServer) answer(req roughRequest) string {
	members := `"error":{"code":-32601,"message":"No such method."}`
	switch modern := s.habit == "is slow"; {
	case req.ID == nil, req.Method == "server/discover" && s.habit == "ignores":
		return ""
	case req.Method == "server/discover" && modern:
		time.Sleep(3 * time.Second) // longer than the probe is waited for
		members = `"result":{"supportedVersions":["2026-07-28"]}`
	case req.Method == "initialize" && !modern:
		members = `"result":{"protocolVersion":"2025-06-18"}`
	case req.Method == "tools/list":
		members = `"result":` + strings.NewReplacer("\n", "", "\t", "").Replace(roughTools)
	case req.Method == "tools/call":
		members = s.call(req)
	}
	return fmt.Sprintf(`{%s,"jsonrpc":"2.0","id":%s}`, members, req.ID)
}

func (s roughServer) call(req roughRequest) string {
	if err := noteRun(s.dir, req.Params.Name); err != nil {
		panic(err)
	}
	if reply := req.Params.Arguments.Reply; req.Params.Name == "reply" {
		if strings.Contains(reply, "HUGE") {
			reply = strings.ReplaceAll(reply, "HUGE", strings.Repeat("x", 17<<20))
		}
		return reply
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(tick) {
		if _, err := os.Stat(filepath.Join(s.dir, "go on")); err == nil {
			break
		}
	}
	return `"result":{"content":[{"type":"text","text":"waited"}]}`
}

func (s roughServer) serveStdio() {
	fmt.Println("CRM server is ready")
	var printing sync.Mutex
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var req roughRequest
		if json.Unmarshal(lines.Bytes(), &req) != nil || req.Method == "server/discover" && s.habit == "exits" {
			os.Exit(1)
		}
		echo := lines.Text()
		go func() {
			answer := s.answer(req)
			printing.Lock()
			defer printing.Unlock()
			fmt.Print(echo, "\n", req.Params.Arguments.Noise, answer, "\r\n")
		}()
	}
}

func (s roughServer) serveHTTP(stream bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var req roughRequest
		if body, _ := io.ReadAll(r.Body); json.Unmarshal(body, &req) != nil {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		switch args := req.Params.Arguments; {
		case args.Status != 0:
			declared(args.Type, args.Status, args.Noise)(w, r)
		case req.Method == "server/discover" && s.habit == "exits":
			panic(http.ErrAbortHandler)
		case req.Method == "server/discover" && s.habit == "ignores":
			<-r.Context().Done()
		case req.ID == nil:
			w.WriteHeader(http.StatusAccepted)
		case stream:
			declared("text/event-stream", 200, "data: "+args.Noise+"\n\nevent: message\ndata: "+s.answer(req)+"\n\n")(w, r)
		default:
			declared("application/json", 200, s.answer(req))(w, r)
		}
	}
}

func roughPeer(t testing.TB, transport, habit string) peer {
	p := stdioPeer(t)
	if p.Env["PEER_HABIT"] = habit; transport != "stdio" {
		front := httptest.NewServer(roughServer{p.dir, habit}.serveHTTP(transport == "http stream"))
		t.Cleanup(front.Close)
		p.Command, p.Env, p.URL = nil, nil, front.URL
	}
	return p
}

func eachRough(t *testing.T, habit string, test func(*testing.T, peer)) {
	t.Parallel()
	for _, transport := range []string{"stdio", "http json", "http stream"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			test(t, roughPeer(t, transport, habit))
		})
	}
}
