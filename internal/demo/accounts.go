package demo

import (
	"fmt"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/demo/shop"
)

const (
	manager   = "manager@example.com"
	manager2  = "manager2@example.com"
	director  = "director@example.com"
	euManager = "manager-eu@example.com"
	usManager = "manager-us@example.com"
	dutyLead  = "duty-lead@example.com"
	shopSite  = "shop-site@example.com"
	shopApp   = "returns-desk@example.com"
)

// oneClickAccounts are in the order of the story.
func oneClickAccounts() []app.DemoAccount {
	return []app.DemoAccount{
		{Email: shop.Customer(1), Name: "Sample customer", Role: "customer", Hint: "Start here: ask the agent for a refund of 5000."},
		{Email: manager, Name: "Sample manager", Role: "manager", Hint: "Approve, edit or reject what waits in the inbox."},
		{Email: director, Name: "Sample director", Role: "director", Hint: "Give a very large refund its second approval."},
		{Email: "auditor@example.com", Name: "Sample auditor", Role: "auditor", Hint: "Read and export the record of every decision."},
		{Email: "admin@example.com", Name: "Sample administrator", Role: "admin", Hint: "Manage users and tokens, but decide nothing."},
		{Email: euManager, Name: "Sample EU manager", Role: "eu-manager", Hint: "Ask a question about a refund of 2100, then approve more like it in advance."},
		{Email: usManager, Name: "Sample US manager", Role: "us-manager", Hint: "See only US orders, until your EU colleague picks you under Away on their account page."},
		{Email: dutyLead, Name: "Sample duty lead", Role: "duty-lead", Hint: "Watch a new delivery address arrive once it has waited 30 seconds."},
	}
}

// users adds those who appear only in the history. Nobody has a password.
func users() []account.NewUser {
	all := []account.NewUser{
		{Email: manager2, Name: "Sample manager 2", Roles: []string{"manager"}},
		{Email: shopSite, Name: "Sample shop site", Roles: []string{"shop-site"}},
		{Email: shopApp, Name: "Sample returns desk", Roles: []string{"shop-app"}},
	}
	for _, a := range oneClickAccounts() {
		all = append(all, account.NewUser{Email: a.Email, Name: a.Name, Roles: []string{a.Role}})
	}
	for n := 2; n <= shop.Customers; n++ {
		all = append(all, account.NewUser{Email: shop.Customer(n), Name: fmt.Sprint("Sample customer ", n), Roles: []string{"customer"}})
	}
	return all
}

func pages(model Model, siteURL string) *app.Demo {
	notice := "The agent in this demo is a script, not a language model. The shop is a sample: no money moves and no email is sent."
	if model.Name != "" {
		notice = "The agent in this demo is " + model.Name + ". The shop is a sample: no money moves and no email is sent."
	}
	return &app.Demo{Accounts: oneClickAccounts(), SiteURL: siteURL, Notice: notice, Suggestions: []string{
		"Refund 5000 on order 1001",
		"Refund 150 on order 1002",
		"Refund 12000 on order 1003",
		"Refund 100 on order 2001, which isn't mine",
		"Refund 40 on order 1006",
		"Cancel order 1004",
		"Show my orders",
		"Refund 2100 on order 1001",
		"Deliver order 1004 to 9 Example Road",
	}}
}
