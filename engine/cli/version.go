package cli

import (
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/runner"
)

func (a *app) version() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print the version", Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions}
	a.out.formatFlag(command, "text", "json")
	command.RunE = func(*cobra.Command, []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if a.out.format == "json" {
			return report.JSON(os.Stdout, map[string]string{"version": runner.Version(), "goVersion": runtime.Version(), "platform": platform})
		}
		_, err := fmt.Printf("runbook %s (%s, %s)\n", runner.Version(), runtime.Version(), platform)
		return err
	}
	return command
}
