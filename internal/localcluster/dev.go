package localcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/nodemanager"
)

// Dev is a cluster of separate processes, each of them this executable.
type Dev struct {
	options                 DevOptions
	lock                    *flock.Flock
	resourceManagers, nodes []*process
	exits                   chan error
}

// StartDev starts a development cluster. Its client file appears last, once
// there is a leader and every node has joined.
func StartDev(ctx context.Context, options DevOptions) (_ *Dev, err error) {
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	d := &Dev{options: options, exits: make(chan error, options.ResourceManagers+options.Nodes)}
	if d.lock, err = options.claim(); err != nil {
		return nil, err
	}
	if err := d.start(ctx); err != nil {
		return nil, errors.Join(err, d.Stop())
	}
	return d, nil
}

func (d *Dev) start(ctx context.Context) error {
	o := &d.options
	if err := os.RemoveAll(d.ClientFile()); err != nil {
		return err
	}
	config, err := o.layOut()
	if err != nil {
		return err
	}
	for i := range o.ResourceManagers {
		p, err := startProcess("resourcemanager", o.path(rmName(i)), d.exits)
		if err != nil {
			return err
		}
		d.resourceManagers = append(d.resourceManagers, p)
	}
	for i := range o.Nodes {
		p, err := startProcess("nodemanager", o.path(nodeName(i)), d.exits)
		if err != nil {
			return err
		}
		d.nodes = append(d.nodes, p)
	}
	if err := d.awaitReady(ctx, config); err != nil {
		return fmt.Errorf("start the cluster in %s: %w", o.Dir, err)
	}
	return configfile.Save(d.ClientFile(), config)
}

func (d *Dev) awaitReady(ctx context.Context, config api.ClientConfig) error {
	client, err := api.Dial(config)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ready := make(chan error, 1)
	go func() { ready <- awaitNodes(ctx, client, d.options.Nodes, 10*time.Millisecond) }()
	select {
	case err = <-ready:
	case err = <-d.exits:
	}
	return err
}

// ClientFile is what a client needs to use the cluster.
func (d *Dev) ClientFile() string { return d.options.path(clientFile) }

// Exits describes each service that ends. It stays down.
func (d *Dev) Exits() <-chan error { return d.exits }

// Stop ends the services that StartDev started, and the nodes' containers. The
// cluster's state and logs stay.
func (d *Dev) Stop() error {
	errs := []error{os.RemoveAll(d.ClientFile())}
	for _, group := range [][]*process{d.nodes, d.resourceManagers} {
		var stopping sync.WaitGroup
		for _, p := range group {
			stopping.Go(p.stop)
		}
		stopping.Wait()
	}
	for _, node := range d.nodes {
		config, err := nodemanager.LoadConfig(filepath.Join(node.dir, configFile))
		if err == nil {
			err = nodemanager.StopContainers(config)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("stop the containers of %s: %w", filepath.Base(node.dir), err))
		}
	}
	return errors.Join(append(errs, d.lock.Close())...)
}
