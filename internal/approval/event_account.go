package approval

// Events about how an account came by its credentials.
const (
	EventLinkIssued EventType = "user.link_issued" // says who could see the link
	EventUserJoined EventType = "user.joined"      // to a user of the identity provider
)
