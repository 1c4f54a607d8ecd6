package server

import (
	"countersign/internal/app"
	"countersign/internal/app/account"
	"countersign/internal/app/admin"
	"countersign/internal/app/api"
	"countersign/internal/app/audit"
	"countersign/internal/app/chat"
	"countersign/internal/app/inbox"
	"countersign/internal/gateway"
	"countersign/internal/httpdoor"
)

// Doors returns the pages, with the JSON API and the MCP gateway beside them.
func (s *Server) Doors(opts Options) (*app.Site, error) {
	streams := httpdoor.NewStreams()
	site, err := app.New(app.Deps{
		Policy: s.Policy, Inbox: s.Inbox, Accounts: s.Accounts, Hub: s.DB.Hub, Streams: streams, Log: s.log,
		Ready: s.health.Ready, Behind: s.Engine.Replica.Behind,
		API: api.New(api.Deps{
			Policy: s.Policy, Inbox: s.Inbox, Engine: s.Engine, Conversations: s.Conversations, Accounts: s.Accounts, Audit: s.Audit,
			Hub: s.DB.Hub, Streams: streams, Log: s.log,
		}),
		Gateway: &gateway.Gateway{Policy: s.Policy, Inbox: s.Inbox, Engine: s.Engine, Accounts: s.Accounts, Log: s.log, Version: opts.Version},
	})
	if err != nil {
		return nil, err
	}
	chats := chat.Pages{Inbox: s.Inbox, Engine: s.Engine, Conversations: s.Conversations, Hub: s.DB.Hub, Demo: opts.Demo}
	chats.Register(site)
	inbox.Pages{Inbox: s.Inbox, Engine: s.Engine, Requester: chats}.Register(site)
	audit.NewPages(s.Audit).Register(site)
	admin.Pages{Accounts: s.Accounts, Audit: s.Audit, Inbox: s.Inbox, Engine: s.Engine, Notify: s.notifyDeps(), Slack: s.slack}.Register(site)
	account.Pages{Accounts: s.Accounts, Inbox: s.Inbox, Engine: s.Engine, Demo: opts.Demo}.Register(site)
	return site, nil
}
