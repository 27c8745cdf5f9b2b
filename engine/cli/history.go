package cli

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/text"
)

func (a *app) history() *cobra.Command {
	command := &cobra.Command{Use: "history", Short: "List past and present runs, with their ids"}
	a.out.formatFlag(command, "text", "json")
	command.AddCommand(a.prune())
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, options, err := a.cluster.reach()
		if err != nil {
			return err
		}
		runs, err := runner.History(command.Context(), config, options)
		if err != nil {
			return refusal{err}
		}
		return a.out.printRuns(runs)
	}
	return command
}

func (c *console) printRuns(runs []journal.Summary) error {
	if c.format == "json" {
		return report.JSON(os.Stdout, append([]journal.Summary{}, runs...))
	}
	return report.History(os.Stdout, runs, styleOf(os.Stdout))
}

func (a *app) prune() *cobra.Command {
	var olderThan string
	command := &cobra.Command{
		Use:   "prune",
		Short: "Remove the journals of old, finished runs",
		Long: `Remove the journals of old, finished runs. Such a run can no longer be rolled
back or exported. Unfinished runs always stay.`,
		Example: "  runbook history prune --older-than 30d",
		Args:    takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	command.Flags().StringVar(&olderThan, "older-than", "90d", "remove runs that ended longer ago than this `age`, such as 30d or 12h")
	a.out.formatFlag(command, "text", "json")
	command.RunE = func(command *cobra.Command, _ []string) error {
		age, err := parseAge(olderThan)
		if err != nil {
			return err
		}
		config, options, err := a.cluster.reach()
		if err != nil {
			return err
		}
		removed, err := runner.Prune(command.Context(), config, age, options)
		count := text.Count(len(removed), "run")
		if err != nil {
			return refusal{fmt.Errorf("after removing %s: %w", count, err)}
		}
		if len(removed) > 0 || a.out.format == "json" {
			err = a.out.printRuns(removed)
		}
		if err == nil && a.out.format != "json" {
			_, err = fmt.Printf("Removed %s.\n", count)
		}
		return err
	}
	return command
}

// parseAge takes a duration, or a number of days.
func parseAge(given string) (time.Duration, error) {
	if number, inDays := strings.CutSuffix(given, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	} else if age, err := time.ParseDuration(given); err == nil && age >= 0 {
		return age, nil
	}
	return 0, fmt.Errorf("--older-than %q is not an age; give one such as 30d or 12h", given)
}
