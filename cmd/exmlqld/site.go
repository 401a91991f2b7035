package main

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/site/placement"
	"github.com/exmlql/exmlqld/server"
)

func addSiteFlags(flags *pflag.FlagSet, o *server.SiteOptions) {
	flags.StringVar(&o.Name, "site", "", "`NAME` of this server in a tree of sites")
	flags.StringVar(&o.Upstream, "upstream", "", "`URL` of the parent site's --downstream")
	flags.StringVar(&o.Standby, "standby", "", "`URL` of the --downstream of a sibling or grandparent site, for when a link is cut")
	flags.StringVar(&o.Downstream, "downstream", "", "`HOST:PORT` on which to accept other sites")
	flags.StringVar(&o.LinkConfig, "link-config", "", "NATS configuration `FILE` whose leafnodes block gives the links users and TLS")
	flags.DurationVar(&o.Timeout, "site-timeout", server.DefaultSiteTimeout, "how long a silent site holds this one up")
	flags.String("site-friction", fmt.Sprint(placement.DefaultFriction), "`FACTOR` on what resists the moving of a detector, or fixed")
}

func completeSiteFlags(flags *pflag.FlagSet, o *server.SiteOptions) (err error) {
	text, _ := flags.GetString("site-friction")
	if o.Name == "" && (flags.Changed("site-timeout") || flags.Changed("site-friction")) {
		return usageErrorf("--site-timeout and --site-friction need --site, which names this site")
	}
	if o.Timeout <= 0 {
		return usageErrorf("--site-timeout must be positive")
	}
	if text == "fixed" {
		o.Friction = -1
	} else if o.Friction, err = strconv.ParseFloat(text, 64); err != nil || !(o.Friction > 0) || math.IsInf(o.Friction, 0) {
		return usageErrorf("--site-friction is a number above 0, or fixed, not %q", text)
	}
	return nil
}

func newSiteCommand() *cobra.Command {
	command := &cobra.Command{Use: "site", Short: "Show a site's links and detectors, or give up a neighbour"}
	var printed format
	remote := addConnectionFlags(command.PersistentFlags())
	show := &cobra.Command{
		Use: "show", Short: "Show each link's traffic and filters, where each detector runs, and the forces on it", Args: cobra.NoArgs,
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, _ []string) error {
			site, err := api.Site(command.Context())
			if err != nil {
				return err
			} else if printed == formatJSONL {
				return newJSONEncoder(command.OutOrStdout()).Encode(site)
			}
			printSite(command.OutOrStdout(), site)
			return nil
		}),
	}
	addTextFormatFlag(show.Flags(), &printed)
	command.AddCommand(show, &cobra.Command{
		Use: "forget NAME", Short: "Give up a neighbour that is gone, and drop the documents kept for it", Args: cobra.ExactArgs(1),
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, args []string) error {
			return api.ForgetSite(command.Context(), args[0])
		}),
	})
	return command
}

// printedSteps is how many of the latest steps of placement are printed.
const printedSteps = 12

func printSite(w io.Writer, site client.Site) {
	fmt.Fprintf(w, "site %s\n", site.Name)
	if len(site.Missing) > 0 {
		fmt.Fprintf(w, "  going on without %s\n", strings.Join(site.Missing, ", "))
	}
	for _, l := range site.Links {
		printLink(w, l)
	}
	for _, d := range site.Detectors {
		printDetector(w, d)
	}
	for _, step := range site.Steps[max(len(site.Steps)-printedSteps, 0):] {
		fmt.Fprintf(w, "  %s %s at %s: %s\n", step.Time.Format(time.TimeOnly), step.Step, step.Site, step.What)
	}
}

func printLink(w io.Writer, l client.SiteLink) {
	side, state := "downstream", "down"
	if l.Upstream {
		side = "upstream"
	}
	if l.Up {
		state = "up"
	}
	if l.Via != "" {
		state += ", via " + l.Via
	}
	fmt.Fprintf(w, "  link to %s (%s): %s\n", l.Site, side, state)
	for _, way := range []struct {
		name    string
		traffic client.SiteTraffic
		filters []string
	}{{"in", l.In, l.FiltersThere}, {"out", l.Out, l.FiltersHere}} {
		fmt.Fprintf(w, "    %s: %d documents, %d bytes, %.0f B/s\n", way.name, way.traffic.Documents, way.traffic.Bytes, way.traffic.Rate)
		for _, filter := range way.filters {
			fmt.Fprintf(w, "      %s\n", filter)
		}
	}
}

func printDetector(w io.Writer, d client.SiteDetector) {
	where := "at " + d.Site
	switch {
	case d.Replicated:
		where = "at every site"
	case d.Fixed:
		where += ", and stays there"
	case d.MovingTo != "":
		where += ", and is moving to " + d.MovingTo
	}
	if len(d.SharedWith) > 0 {
		where += ", as one with " + strings.Join(d.SharedWith, ", ")
	}
	name := d.Subscription
	if d.Part != "" {
		name += " (" + d.Part + ")"
	}
	fmt.Fprintf(w, "  %s of %s runs %s\n", name, d.Home, where)
	for _, f := range d.Forces {
		toward := strings.Join(append([]string{f.Toward}, f.With...), ", with ")
		fmt.Fprintf(w, "    toward %s: selectivity %.0f, tension %.0f, storage %.0f, friction %.0f B/s\n", toward, f.Selectivity, f.Tension, f.Storage, f.Friction)
	}
}
