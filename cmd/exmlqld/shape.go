package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/shape"
)

func newShapeCommand() *cobra.Command {
	var options corpus.Options
	command := &cobra.Command{
		Use:   "shape INPUTS...",
		Short: "Write a first subscription for some documents",
		Long: `Shape reads documents, and prints a subscription that runs on them as it is. Its pattern has a
variable for each value, with samples in comments, and its template lists them all. Cut it down to
what you need. Each kind of root element gets a subscription of its own.`,
		Example: `  exmlqld shape examples/orders/input.xml > first.exmlql
  exmlqld shape --each Event export.xml.gz`,
		Args: needs("inputs: files, folders, or - for standard input", 1, -1),
		RunE: func(command *cobra.Command, args []string) error { return printShape(command, args, options) },
	}
	command.Flags().StringVar(&options.Each, "each", "", "make a document of each element called `NAME`, for one huge export")
	options.Framing.AddFlag(command.Flags())
	return command
}

func printShape(command *cobra.Command, args []string, options corpus.Options) error {
	const mostReported = 10
	inputs, err := findInputs(args, command.InOrStdin())
	if err != nil {
		return err
	}
	reader := corpus.NewReader(inputs, options)
	defer reader.Close()
	var survey shape.Survey
	refused := 0
	survey.Read(reader, func(fault *corpus.Error) {
		if refused++; refused <= mostReported {
			command.PrintErrln(words.Printable(fault.Error()))
		}
	})
	switch {
	case survey.Documents == 0 && refused == 0 && options.Each != "":
		return errors.New("--each: no element is called " + options.Each)
	case survey.Documents == survey.Others:
		return errors.New("there is no document to take a shape from")
	}
	query, err := survey.Query()
	if err != nil {
		return err
	}
	if _, err := command.OutOrStdout().Write(query); err != nil {
		return err
	}
	if survey.Others > 0 {
		command.PrintErrf("there are too many kinds of document, so %s got no subscription\n", words.Count(survey.Others, "document"))
	}
	if refused > 0 {
		return errors.New(words.Count(refused, "document") + " could not be read")
	}
	return nil
}
