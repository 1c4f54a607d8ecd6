package app

// Demo is what the pages add for someone trying the sample shop.
type Demo struct {
	Accounts    []DemoAccount
	SiteURL     string   // the shop's own site
	Suggestions []string // messages to try in the chat
	Notice      string   // says that the model is scripted
}

// DemoAccount is a sample user, who signs in with one click.
type DemoAccount struct {
	Email string
	Name  string
	Role  string
	Hint  string
}
