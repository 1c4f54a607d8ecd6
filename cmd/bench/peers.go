package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"

	"countersign/internal/apptest/program"
)

// peer is the same job on another library. POST /start takes message and
// thread_id, POST /approve takes thread_id and id, and both return a peerReply.
type peer struct {
	url  string
	http *http.Client
}

type peerRequest struct {
	Message string `json:"message,omitempty"`
	Thread  string `json:"thread_id,omitempty"`
	ID      string `json:"id,omitempty"`
}

type peerReply struct {
	Thread  string   `json:"thread_id"`
	Pending []string `json:"pending"`
	Text    string   `json:"text"`
	Error   string   `json:"error"`
}

func (b *bench) startPeer(ctx context.Context, name string) (*contender, error) {
	addr, err := program.FreeAddr()
	if err != nil {
		return nil, err
	}
	_, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	c := &contender{name: name, door: peer{"http://" + addr, newHTTPClient()}}
	if c.databaseURL, err = b.postgres.NewDatabase(); err != nil {
		return nil, err
	}
	node := exec.Command("node", name+".mjs")
	node.Dir, node.Stderr, node.Env = b.Peers, os.Stderr, append(os.Environ(), "NODE_ENV=production", "PORT="+port, "DATABASE_URL="+c.databaseURL)
	for name, value := range b.shop.env() {
		node.Env = append(node.Env, name+"="+value)
	}
	c.server, err = program.Start(ctx, node, "http://"+addr, "/")
	return c, err
}

func (p peer) start(ctx context.Context, _ int, conversation, message string) (pause, error) {
	reply, err := p.post(ctx, "/start", peerRequest{Message: message, Thread: conversation})
	if err != nil {
		return pause{}, err
	}
	if len(reply.Pending) != 1 {
		return pause{}, fmt.Errorf("%d calls wait, not 1", len(reply.Pending))
	}
	return pause{reply.Thread, reply.Pending[0]}, nil
}

func (p peer) approve(ctx context.Context, _ int, at pause) (string, error) {
	reply, err := p.post(ctx, "/approve", peerRequest{Thread: at.conversation, ID: at.id})
	return reply.Text, err
}

func (p peer) post(ctx context.Context, path string, request peerRequest) (reply peerReply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url+path, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	res, err := p.http.Do(req)
	if err != nil {
		return reply, err
	}
	defer res.Body.Close()
	if err = json.NewDecoder(res.Body).Decode(&reply); err == nil && reply.Error != "" {
		err = fmt.Errorf("POST %s: %s", path, reply.Error)
	}
	return reply, err
}
