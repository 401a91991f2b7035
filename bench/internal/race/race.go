package race

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

type runner struct {
	*exec.Cmd
	turns  io.WriteCloser
	scores *json.Decoder
}

// Run gives turns to processes that call Serve, until each has had about length.
func Run(length time.Duration, commands ...*exec.Cmd) (scores []Score, err error) {
	var runners []*runner
	defer func() {
		for _, r := range runners {
			if failure := errors.Join(r.turns.Close(), r.Wait()); failure != nil {
				err = errors.Join(err, fmt.Errorf("%v: %w", r.Cmd, failure))
			}
		}
	}()
	scores = make([]Score, len(commands))
	for i, command := range commands {
		r, err := launch(command)
		if err != nil {
			return nil, err
		}
		// The first turn waits for the preparation, which is timed too, and so must run alone.
		if runners = append(runners, r); r.turn(&scores[i]) != nil {
			return nil, errors.New("a task failed to start")
		}
	}
	for range length / Turn {
		for i, r := range runners {
			if scores[i].Spent >= length {
				continue
			}
			if err := r.turn(&scores[i]); err != nil {
				return nil, err
			}
		}
	}
	return scores, nil
}

func launch(command *exec.Cmd) (*runner, error) {
	turns, inErr := command.StdinPipe()
	scores, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	command.Stderr = os.Stderr
	return &runner{command, turns, json.NewDecoder(scores)}, command.Start()
}

func (r *runner) turn(score *Score) error {
	if _, err := io.WriteString(r.turns, "\n"); err != nil {
		return err
	}
	return r.scores.Decode(score)
}
