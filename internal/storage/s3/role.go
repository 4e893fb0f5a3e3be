package s3

import (
	"context"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/config"
)

// roleVariables lead to the role of a pod or container.
var roleVariables = []string{
	"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME", "AWS_REGION", "AWS_ENDPOINT_URL_STS",
	"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
	"AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
	"AWS_EC2_METADATA_DISABLED", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
}

// AskForRole adds to a job's variables the one that asks for its nodes' roles, if the settings use those.
func (s Settings) AskForRole(job map[string]string) {
	if s.Source == fromInstance {
		job[credentialsVariable] = string(fromInstance)
	}
}

// RoleVariables returns the variables of a node that lead to its role, if a job's variables ask for that.
func RoleVariables(node func(string) string, job map[string]string) map[string]string {
	if job[credentialsVariable] != string(fromInstance) {
		return nil
	}
	variables := map[string]string{}
	for _, name := range roleVariables {
		if value := node(name); value != "" {
			variables[name] = value
		}
	}
	return variables
}

// fetchFromRole gives the SDK a profile with no keys, so that it takes the role
// from a web identity token, a container's endpoint or the instance metadata.
func (r *Resolver) fetchFromRole(ctx context.Context) (Keys, error) {
	profile := "[default]\n"
	if token := r.getenv("AWS_WEB_IDENTITY_TOKEN_FILE"); token != "" {
		profile += fmt.Sprintf("web_identity_token_file = %s\nrole_arn = %s\nrole_session_name = %s\n",
			token, r.getenv("AWS_ROLE_ARN"), r.getenv("AWS_ROLE_SESSION_NAME"))
	}
	files := awsFiles{config: awsFile{edited: profile}, credentials: awsFile{path: os.DevNull}}
	var keys Keys
	cfg, err := load(ctx, files, append(chainOptions(), config.WithSharedConfigProfile("default"))...)
	if err == nil {
		keys, err = retrieve(ctx, cfg)
	}
	if err != nil {
		return keys, fmt.Errorf("get the keys of this machine's or pod's role: %w", err)
	}
	return keys, nil
}
