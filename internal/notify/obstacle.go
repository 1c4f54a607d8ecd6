package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"countersign/internal/account"
	"countersign/internal/config"
	"countersign/internal/slack"
	"countersign/internal/store"
)

const (
	noEmail   = "Email is no longer configured."
	noChannel = "No Slack channel is configured for it any more."
)

// Obstacle says why trying a failed job again would send nothing, or returns "".
func (d Deps) Obstacle(ctx context.Context, job store.FailedJob) (string, error) {
	n, err := d.notifier()
	if err != nil {
		return "", err
	}
	var why string
	switch job.Kind {
	case webhookJob{}.Kind():
		why, err = withArgs(ctx, job, n.webhookObstacle)
	case runWebhookJob{}.Kind():
		why, err = withArgs(ctx, job, n.runObstacle)
	case checkpointWebhookJob{}.Kind():
		why, err = withArgs(ctx, job, n.checkpointObstacle)
	case checkpointEmailJob{}.Kind():
		why, err = withArgs(ctx, job, n.checkpointEmailObstacle)
	case channelNewsJob{}.Kind():
		why, err = withArgs(ctx, job, n.channelNewsObstacle)
	case channelPostJob{}.Kind():
		why, err = withArgs(ctx, job, func(ctx context.Context, post channelPostJob) (string, error) {
			return n.channelPostObstacle(ctx, post, job.ID)
		})
	case letterJob{}.Kind():
		why, err = withArgs(ctx, job, n.letterObstacle)
	case account.InvitationJob{}.Kind():
		why, err = withArgs(ctx, job, n.invitationObstacle)
	case account.ResetJob{}.Kind():
		why, err = withArgs(ctx, job, n.resetObstacle)
	}
	if errors.Is(err, errErased) {
		return "Its call was erased.", nil
	}
	return why, err
}

func withArgs[T any](ctx context.Context, job store.FailedJob, obstacle func(context.Context, T) (string, error)) (string, error) {
	var args T
	if err := json.Unmarshal(job.Args, &args); err != nil {
		return "", fmt.Errorf("read job %d: %w", job.ID, err)
	}
	return obstacle(ctx, args)
}

func (n *notifier) receiverObstacle(id string, event config.WebhookEvent) string {
	switch to := n.receivers[id]; {
	case to == nil:
		return "Its webhook’s URL is no longer configured, and an event goes only to the URL that it was meant for."
	case !to.wants(event):
		return fmt.Sprintf("Its webhook no longer lists %s among its events.", event)
	}
	return ""
}

func (n *notifier) webhookObstacle(ctx context.Context, job webhookJob) (string, error) {
	if why := n.receiverObstacle(job.Receiver, config.WebhookEvent(job.News)); why != "" {
		return why, nil
	}
	_, err := n.event(ctx, job.Event)
	return "", err
}

func (n *notifier) channelNewsObstacle(ctx context.Context, job channelNewsJob) (string, error) {
	event, err := n.event(ctx, job.Event)
	if err != nil {
		return "", err
	}
	if n.channelOf(*event.Call) == "" {
		return noChannel, nil
	}
	if now, err := n.call(ctx, event.Call.ID); err != nil || n.stillWaits(now) {
		return "", err
	}
	return "Its call no longer waits.", nil
}

func (n *notifier) channelPostObstacle(ctx context.Context, job channelPostJob, jobID int64) (string, error) {
	news, err := n.DB.ChannelNews(ctx, job.Channel, slack.MaxEntries)
	if err != nil {
		return "", err
	}
	if superseded(news, jobID) {
		return "A later post to the same channel has taken its place, or its calls were erased.", nil
	}
	if len(news) == slack.MaxEntries {
		return "", nil // there may be more behind these
	}
	why := "Its calls no longer wait."
	if len(news) == 1 {
		why = "Its call no longer waits."
	}
	for _, one := range news {
		switch obstacle, err := n.channelNewsObstacle(ctx, channelNewsJob{Event: one.Event}); {
		case errors.Is(err, errErased):
		case err != nil || obstacle == "":
			return "", err
		case obstacle == noChannel:
			why = obstacle
		}
	}
	return why, nil
}

func (n *notifier) letterObstacle(ctx context.Context, job letterJob) (string, error) {
	if n.mailer == nil {
		return noEmail, nil
	}
	notices, err := n.DB.Notices(ctx, job.Letter)
	if err != nil {
		return "", err
	}
	if len(notices) == 0 {
		return "A later email to the same person has taken its place.", nil
	}
	if d, err := n.digestFor(ctx, notices); err != nil || !d.empty() {
		return "", err
	}
	if notices[0].Kind == store.NoticeLoan {
		return "Its loan is over, or its recipient no longer takes email.", nil
	}
	return "Its calls no longer concern its recipient, or they no longer take email.", nil
}

func (n *notifier) invitationObstacle(ctx context.Context, job account.InvitationJob) (string, error) {
	return n.linkObstacle(ctx, job.Ticket, "The invitation has lapsed or was replaced. Send a new one from the user’s page.")
}

func (n *notifier) resetObstacle(ctx context.Context, job account.ResetJob) (string, error) {
	return n.linkObstacle(ctx, job.Ticket, "The request has lapsed. The user can ask again, with “Forgot password”.")
}

func (n *notifier) linkObstacle(ctx context.Context, ticket, ifLapsed string) (string, error) {
	if n.mailer == nil {
		return noEmail, nil
	}
	if lapsed, err := n.Accounts.Lapsed(ctx, ticket); err != nil || !lapsed {
		return "", err
	}
	return ifLapsed, nil
}
