package approval

// Events about how an account came by its credentials.
const (
	EventLinkIssued     EventType = "user.link_issued"     // says who could see the link
	EventResetRequested EventType = "user.reset_requested" // by anyone, so it has no actor
	EventUserJoined     EventType = "user.joined"          // to a user of the identity provider
	EventSignOnRefused  EventType = "user.sign_on_refused" // because the groups were unknown
)

// Events about an administrator's corrections.
const (
	EventUserRenamed EventType = "user.renamed"
	EventUserRemoved EventType = "user.removed" // only ever one who had no credential
)

// RoleChange is the Data of an event that adds or removes a user, or changes their roles.
type RoleChange struct {
	Roles  []string `json:"roles"`
	Before []string `json:"before,omitempty"`
}
