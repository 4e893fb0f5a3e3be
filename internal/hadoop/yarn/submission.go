package yarn

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

// A submission reaches its master in two parts.
const (
	// SubmissionFile is in the master's working directory. It comes from the cluster store, where
	// nothing is encrypted, and has the submission's context without what may be secret.
	SubmissionFile = "yarn-submission"
	// SecretsVariable is sealed with the rest of the master's environment. It has the
	// launch's tokens, service data and variables.
	SecretsVariable = "HEDDLE_YARN_SECRETS"
)

// PackSubmission returns the content of [SubmissionFile] and the value of [SecretsVariable].
func PackSubmission(submission *yarnpb.ApplicationSubmissionContext) (file []byte, secrets string, _ error) {
	launch, public := submission.GetAmContainerSpec(), proto.CloneOf(submission)
	public.AmContainerSpec = &yarnpb.ContainerLaunchContext{
		LocalResources: launch.GetLocalResources(), Command: launch.GetCommand(), ApplicationAcls: launch.GetApplicationAcls(),
	}
	private, err := proto.Marshal(&yarnpb.ContainerLaunchContext{
		Tokens: launch.GetTokens(), ServiceData: launch.GetServiceData(), Environment: launch.GetEnvironment(),
	})
	if err != nil {
		return nil, "", err
	}
	// Flink lists every shipped file in its variables, and a whole submission may have only 128 KiB.
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.BestSpeed) // The level is valid, and a buffer takes every write.
	_, _ = packer.Write(private)
	_ = packer.Close()
	file, err = proto.Marshal(public)
	return file, base64.StdEncoding.EncodeToString(packed.Bytes()), err
}

// UnpackSubmission undoes [PackSubmission].
func UnpackSubmission(file []byte, secrets string) (*yarnpb.ApplicationSubmissionContext, error) {
	submission := &yarnpb.ApplicationSubmissionContext{AmContainerSpec: new(yarnpb.ContainerLaunchContext)}
	merge := proto.UnmarshalOptions{Merge: true}.Unmarshal
	if err := merge(file, submission); err != nil {
		return nil, fmt.Errorf("%s: %w", SubmissionFile, err)
	}
	private, err := io.ReadAll(flate.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(secrets))))
	if err == nil {
		err = merge(private, submission.GetAmContainerSpec())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", SecretsVariable, err)
	}
	return submission, nil
}
