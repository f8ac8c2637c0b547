package main

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/refmodel"
)

func newRulesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:       "rules [RULE]",
		Short:     "List the rules of the contract, or describe one",
		Long:      "List the rules that findings name, or describe one. The pages in docs/rules have the full text of each.",
		Example:   "  ofispec rules\n  ofispec rules release-last",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: ruleNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			rules := refmodel.Rules()
			if len(args) == 1 {
				rule, err := refmodel.ParseRule(args[0])
				if err != nil {
					return err
				}
				rules = []refmodel.Rule{rule}
			}
			switch out := cmd.OutOrStdout(); {
			case asJSON:
				return encodeRules(out, rules)
			case len(args) == 1:
				return describeRule(out, rules[0])
			default:
				return listRules(out, rules)
			}
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each rule")
	return cmd
}

func ruleNames() []string {
	var names []string
	for _, rule := range refmodel.Rules() {
		names = append(names, rule.String())
	}
	return names
}

// libfabricStanding says what the libfabric man pages make of a rule.
func libfabricStanding(rule refmodel.Rule) string {
	switch {
	case rule.StrictOnly():
		return "no"
	case rule.Implied():
		return "implied"
	}
	return "stated"
}

func listRules(out io.Writer, rules []refmodel.Rule) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RULE\tBINDS\tLIBFABRIC\tSTATEMENT")
	for _, rule := range rules {
		fmt.Fprintf(table, "%v\t%v\t%s\t%s\n", rule, rule.Blame(), libfabricStanding(rule), rule.Statement())
	}
	return table.Flush()
}

func describeRule(out io.Writer, rule refmodel.Rule) error {
	profiles := "strict, and libfabric (" + libfabricStanding(rule) + " by its man pages)"
	if rule.StrictOnly() {
		profiles = "strict only"
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%v: %s\n\nBinds\tthe %v\nProfiles\t%s\n", rule, rule.Statement(), rule.Blame(), profiles)
	if rule.ManPage() != "" {
		fmt.Fprintf(table, "Man page\t%s\n", rule.ManPage())
	}
	fmt.Fprintf(table, "Full text\t%s#%v\n", contract.Rule(rule).Page(), rule)
	return table.Flush()
}

func encodeRules(out io.Writer, rules []refmodel.Rule) error {
	type object struct {
		Rule      refmodel.Rule  `json:"rule"`
		Blame     refmodel.Blame `json:"blame"`
		Libfabric string         `json:"libfabric"`
		ManPage   string         `json:"man_page,omitempty"`
		Statement string         `json:"statement"`
	}
	for _, rule := range rules {
		o := object{rule, rule.Blame(), libfabricStanding(rule), rule.ManPage(), rule.Statement()}
		if err := json.NewEncoder(out).Encode(o); err != nil {
			return err
		}
	}
	return nil
}
