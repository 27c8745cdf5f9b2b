package cli

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/text"
)

func (a *app) audit() *cobra.Command {
	command := &cobra.Command{Use: "audit", Short: "Export or verify a run's audit trail"}
	command.AddCommand(a.auditExport(), a.auditVerify())
	return command
}

func (a *app) auditExport() *cobra.Command {
	var out string
	command := &cobra.Command{
		Use:     "export ID",
		Short:   "Print a run's audit trail as JSON Lines, without its secrets",
		Example: "  runbook audit export ID > audit.jsonl",
		Args:    takes(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			trail, err := a.cluster.export(command.Context(), args[0])
			if err != nil {
				return err
			}
			return writeBytes(out, trail)
		},
	}
	command.Flags().StringVar(&out, "out", "", "write to this `file` and not to standard output")
	return command
}

// trail reads a file, or for what is not one, the cluster's run of that id.
func (a *app) trail(ctx context.Context, idOrFile string) ([]byte, error) {
	if namesFile(idOrFile) {
		return a.in.readRecord(idOrFile)
	}
	return a.cluster.export(ctx, idOrFile)
}

// A verification is what audit verify prints as JSON.
type verification struct {
	Valid bool `json:"valid"`
	// SignatureChecked is set if a key was given.
	SignatureChecked bool           `json:"signatureChecked"`
	Chains           []chainSummary `json:"chains"`
	Fault            *journal.Fault `json:"fault,omitempty"`
}

type chainSummary struct {
	RunID     string          `json:"runId"`
	Rehearsal bool            `json:"rehearsal"`
	Outcome   journal.Outcome `json:"outcome"`
	Records   int             `json:"records"`
	// Hash is the last record's, which covers them all.
	Hash string `json:"hash"`
	// SignedBy holds those of the keys that have signed any of its records.
	SignedBy []journal.Signer `json:"signedBy,omitempty"`
}

func signersOf(chain []journal.Line, keys []runner.Approver) (signers []journal.Signer) {
	for _, key := range keys {
		known := slices.ContainsFunc(signers, func(s journal.Signer) bool { return s.Fingerprint == key.Signer().Fingerprint })
		if !known && slices.ContainsFunc(chain, func(line journal.Line) bool { return line.SignedBy(key.Key) }) {
			signers = append(signers, key.Signer())
		}
	}
	return signers
}

func (a *app) auditVerify() *cobra.Command {
	var keyFiles []string
	command := &cobra.Command{
		Use:   "verify ID-or-FILE",
		Short: "Check that an audit trail is whole and unchanged",
		Long: `Check a run in the cluster, an audit log or a saved plan (- is standard input). It
exits with 1, and names the record, if one was edited, removed, inserted or
reordered, or if the end is missing.

Without --key it cannot tell a trail that was rewritten from start to end.`,
		Example: `  runbook audit verify audit.jsonl --key job.pem --key on-call.pem
  runbook audit verify ID`,
		Args: takes(1, 1),
	}
	command.Flags().StringArrayVar(&keyFiles, "key", nil, "check the signatures with the Ed25519 keys, public or private, in this PEM `file`; may be repeated")
	a.out.formatFlag(command, "text", "json")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		var signers []runner.Approver
		var keys []ed25519.PublicKey
		for _, file := range keyFiles {
			more, err := a.in.readPublicKeys(file)
			if err != nil {
				return fmt.Errorf("--key: %w", err)
			}
			for _, signer := range more {
				signer.Name = cmp.Or(signer.Name, file)
				signers, keys = append(signers, signer), append(keys, signer.Key)
			}
		}
		var chains [][]journal.Line
		trail, err := a.trail(command.Context(), args[0])
		if err == nil {
			chains, err = journal.Verify(trail, keys)
		}
		v := verification{Valid: err == nil, SignatureChecked: keys != nil, Chains: []chainSummary{}}
		v.Fault, _ = errors.AsType[*journal.Fault](err)
		if err != nil && v.Fault == nil {
			return err
		}
		for _, chain := range chains {
			result := journal.Fold(journal.Records(chain))
			v.Chains = append(v.Chains, chainSummary{result.RunID, result.Rehearsal, result.State(), len(chain), chain[len(chain)-1].Hash, signersOf(chain, signers)})
		}
		if a.out.format == "json" {
			err = report.JSON(os.Stdout, v)
		} else {
			_, err = fmt.Print(report.Clean(v.String()))
		}
		if !v.Valid {
			return exitFailed
		}
		return err
	}
	return command
}

func (v verification) String() string {
	if v.Fault != nil {
		return "FAULT: " + v.Fault.Error() + "\n"
	}
	var b strings.Builder
	for _, chain := range v.Chains {
		what := "run"
		if chain.Rehearsal {
			what = "rehearsal"
		}
		fmt.Fprintf(&b, "%s %s: %s, %s, last hash %s\n", what, chain.RunID, chain.Outcome, text.Count(chain.Records, "record"), chain.Hash)
		for _, signer := range chain.SignedBy {
			fmt.Fprintf(&b, "  signed by %s\n", signer)
		}
	}
	if v.SignatureChecked {
		return b.String() + "OK: the trail is whole, and every record is signed by a key that was given.\n"
	}
	return b.String() + "OK: the trail is whole. No signature was checked, so it may have been rewritten from start to end; --key checks that.\n"
}
