package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/snapshot"
	"github.com/runbook/runbook/engine/internal/text"
)

// A connection finds the cluster, and the namespaces in it, from flags and the kubeconfig.
type connection struct {
	flags                         *genericclioptions.ConfigFlags
	stateNamespace, lockNamespace string
}

func newConnection() *connection {
	const loadOnce = true
	return &connection{flags: genericclioptions.NewConfigFlags(loadOnce)}
}

// addFlags adds all of kubectl's flags, and leaves the rare ones to the options command.
func (c *connection) addFlags(root *cobra.Command) {
	root.PersistentFlags().StringVar(&c.stateNamespace, "state-namespace", runner.DefaultStateNamespace, "the `namespace` of the journals")
	root.PersistentFlags().StringVar(&c.lockNamespace, "lock-namespace", "", "the `namespace` of the lock, for teams that share one (default: the state namespace)")
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	c.flags.AddFlags(flags)
	shown := map[string]string{
		"kubeconfig": "the kubeconfig `file`; the options command lists kubectl's other flags",
		"context":    "the `name` of the kubeconfig's context",
		"namespace":  "the `namespace` of targets that name none (default: the context's)",
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden, flag.Usage = shown[flag.Name] == "", cmp.Or(shown[flag.Name], flag.Usage)
	})
	root.PersistentFlags().AddFlagSet(flags)
	complete(root, "context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		kubeconfig, _ := c.flags.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(kubeconfig.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}

func (a *app) options() *cobra.Command {
	return &cobra.Command{
		Use: "options", Short: "List kubectl's connection flags, which every command takes", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			flags := command.Root().PersistentFlags()
			flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = false })
			_, err := fmt.Print(flags.FlagUsages())
			return err
		},
	}
}

// connect finds the cluster as kubectl does, except that it never guesses at
// localhost:8080. It makes no request.
func (c *connection) connect() (*rest.Config, error) {
	config, err := c.restConfig()
	if err != nil {
		return nil, refusal{fmt.Errorf("no cluster: %w", err)}
	}
	config.WarningHandler = rest.NoWarnings{}
	return config, nil
}

func (c *connection) restConfig() (*rest.Config, error) {
	flags := c.flags
	kubeconfig, err := flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("%w; check --kubeconfig and KUBECONFIG", err)
	}
	contextName, clusterName := cmp.Or(*flags.Context, kubeconfig.CurrentContext), *flags.ClusterName
	context := kubeconfig.Contexts[contextName]
	if context != nil {
		clusterName = cmp.Or(clusterName, context.Cluster)
	}
	switch cluster := kubeconfig.Clusters[clusterName]; {
	case *flags.APIServer != "", cluster != nil && cluster.Server != "":
		return flags.ToRESTConfig()
	case contextName != "" && context == nil:
		return nil, fmt.Errorf("the kubeconfig has no context %q; %s", contextName, text.Suggest(contextName, slices.Sorted(maps.Keys(kubeconfig.Contexts))))
	case clusterName != "":
		return nil, fmt.Errorf("the kubeconfig has no server for cluster %q; add one, or pass --server", clusterName)
	case len(kubeconfig.Contexts) > 0:
		return nil, errors.New("the kubeconfig's current context names none; pass --context")
	}
	return c.inCluster()
}

func (c *connection) inCluster() (*rest.Config, error) {
	config, err := rest.InClusterConfig()
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("there is no kubeconfig, and this is not a pod; set KUBECONFIG or pass --kubeconfig")
	} else if err != nil {
		return nil, fmt.Errorf("there is no kubeconfig, and the pod's ServiceAccount is not mounted: %w", err)
	}
	flags := c.flags
	config.Impersonate = rest.ImpersonationConfig{UserName: *flags.Impersonate, UID: *flags.ImpersonateUID, Groups: *flags.ImpersonateGroup}
	if *flags.BearerToken != "" {
		config.BearerToken, config.BearerTokenFile = *flags.BearerToken, ""
	}
	config.Timeout, err = clientcmd.ParseTimeout(*flags.Timeout)
	return config, err
}

// namespace is the flag's, else the context's or the pod's.
func (c *connection) namespace() string {
	namespace, _, _ := c.flags.ToRawKubeConfigLoader().Namespace() // connect reports a bad kubeconfig
	return cmp.Or(*c.flags.Namespace, namespace, "default")
}

// reach is connect for a command that has no options but the namespaces.
func (c *connection) reach() (*rest.Config, runner.Options, error) {
	options := c.namespaces()
	if err := options.Validate(); err != nil {
		return nil, options, err
	}
	config, err := c.connect()
	return config, options, err
}

func (c *connection) namespaces() runner.Options {
	return runner.Options{Namespace: c.namespace(), StateNamespace: c.stateNamespace, LockNamespace: c.lockNamespace}
}

// target is the snapshot at path, or without one the cluster.
func (c *connection) target(path string) (target runner.Target, err error) {
	if path != "" {
		offline.Store(true)
		target.Snapshot, err = snapshot.Load(path)
	} else {
		target.Config, err = c.connect()
	}
	return target, err
}

// commandSuffix holds the flags that lead a printed command to the same run. It
// never holds a credential.
func (c *connection) commandSuffix() string {
	flags, suffix := c.flags, ""
	for _, flag := range [][2]string{
		{"kubeconfig", *flags.KubeConfig}, {"context", *flags.Context}, {"cluster", *flags.ClusterName},
		{"user", *flags.AuthInfoName}, {"server", withoutLogin(*flags.APIServer)}, {"as", *flags.Impersonate}, {"as-uid", *flags.ImpersonateUID},
		{"certificate-authority", *flags.CAFile}, {"client-certificate", *flags.CertFile}, {"client-key", *flags.KeyFile},
		{"tls-server-name", *flags.TLSServerName}, {"proxy-url", withoutLogin(*flags.ProxyURL)},
	} {
		if name, value := flag[0], flag[1]; value != "" {
			suffix += " --" + name + " " + shellWord(value)
		}
	}
	if *flags.Insecure {
		suffix += " --insecure-skip-tls-verify"
	}
	if *flags.Timeout != "0" {
		suffix += " --request-timeout " + shellWord(*flags.Timeout)
	}
	suffix += c.stateSuffix()
	for _, group := range *flags.ImpersonateGroup {
		suffix += " --as-group " + shellWord(group)
	}
	for _, extra := range *flags.ImpersonateUserExtra {
		suffix += " --as-user-extra " + shellWord(extra)
	}
	return suffix
}

var userInfo = regexp.MustCompile(`//[^/]*@`)

func withoutLogin(address string) string { return userInfo.ReplaceAllString(address, "//") }

// stateSuffix is the part of commandSuffix that holds for a document's readers
// too, who have connections of their own.
func (c *connection) stateSuffix() string {
	if c.stateNamespace == runner.DefaultStateNamespace {
		return ""
	}
	return " --state-namespace " + shellWord(c.stateNamespace)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func (c *connection) export(ctx context.Context, id string) ([]byte, error) {
	config, options, err := c.reach()
	if err != nil {
		return nil, err
	}
	trail, err := runner.Export(ctx, config, id, options)
	if err != nil {
		return nil, refusal{err}
	}
	return trail, nil
}
