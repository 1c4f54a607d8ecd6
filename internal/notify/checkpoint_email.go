package notify

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/internal/jobs"
)

// checkpointEmailJob is checkpointWebhookJob for one address of notify.checkpoints.to.
type checkpointEmailJob struct {
	Receiver string `json:"receiver"`
}

func (checkpointEmailJob) Kind() string                 { return "checkpoint_email" }
func (checkpointEmailJob) InsertOpts() river.InsertOpts { return jobs.Delivery(jobs.QueueEmail) }

// addressID names an address in jobs and settings, which hold only ids.
func addressID(address string) string { return approval.Hash("mailbox", address)[:32] }

// checkpointAddress returns the address with the id, or "" if it is no longer listed.
func (n *notifier) checkpointAddress(id string) string {
	to := n.policy.Config.Notify.Checkpoints.To
	if i := slices.IndexFunc(to, func(address string) bool { return addressID(address) == id }); i >= 0 {
		return to[i]
	}
	return ""
}

func (n *notifier) mailCheckpoint(ctx context.Context, job *river.Job[checkpointEmailJob]) error {
	to := n.checkpointAddress(job.Args.Receiver)
	if to == "" {
		return n.Replica.RequireCurrent(ctx, n.policy) // only the configuration in force may drop it
	}
	latest, err := n.Audit.Latest(ctx)
	if err != nil {
		return fmt.Errorf("read the checkpoint: %w", err)
	}
	ctx, done := withGrace(ctx)
	defer done()
	return n.mailer.send(ctx, to, n.checkpointMessage(latest))
}

func (n *notifier) checkpointMessage(latest audit.Signed) message {
	now := n.DB.Now()
	file := attachment{Name: now.UTC().Format("checkpoint-20060102-150405.txt"), Text: latest.Note}
	it := item{Status: "Checkpoint", Title: file.Name}
	it.add("Server", n.policy.Config.BaseURL)
	it.add("Sealed events", strconv.FormatInt(latest.Size, 10))
	it.add("Signed", inUTC(latest.Time))
	it.add("Public key", latest.Key)
	it.add("Next one by", inUTC(now.Add(n.policy.Config.Notify.Checkpoints.Period())))
	return message{
		Subject: "Countersign checkpoint of " + inUTC(now),
		Intro: "Keep this email where the server’s operators cannot change it. With the attached file you can tell later " +
			"whether anyone has changed or removed what the decision log holds today. It contains no personal data.",
		Items: []item{it},
		Notes: []string{
			"To check the log, save the file, get an evidence pack, and run this with the public key that you were given:",
			"countersign verify PACK.zip --key KEY --since " + file.Name,
			"A checkpoint comes even when nothing has happened. If they stop, or the key changes unannounced, ask why.",
		},
		File: &file,
	}
}

func (n *notifier) checkpointEmailObstacle(_ context.Context, job checkpointEmailJob) (string, error) {
	if n.checkpointAddress(job.Receiver) == "" {
		return "Its recipient is no longer in notify.checkpoints.to.", nil
	}
	return "", nil
}
