// The addresses that a store's URL leads to. Nothing here sends a request.

#include <cstdlib>
#include <map>
#include <string>

#include "gtest/gtest.h"
#include "server/store/s3/config.h"

namespace gpserve::server::s3 {
namespace {

absl::StatusOr<Config> ConfigureWith(const std::string& url,
                                     const std::map<std::string, std::string>& variables = {}) {
  for (const char* name : {"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL",
                           "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS", "AWS_MAX_ATTEMPTS"}) {
    setenv(name, variables.contains(name) ? variables.at(name).c_str() : "", 1);
  }
  return Configure(url);
}

TEST(S3Config, NamesTheRegionalHostsOfAws) {
  const Config config = ConfigureWith("s3://shop/a/b/", {{"AWS_REGION", "eu-west-1"}}).value();
  EXPECT_EQ(config.bucket_url, "https://shop.s3.eu-west-1.amazonaws.com/");
  EXPECT_EQ(config.sts_url, "https://sts.eu-west-1.amazonaws.com/");
  EXPECT_EQ(config.prefix, "a/b/");
  EXPECT_EQ(ConfigureWith("s3://my.shop")->bucket_url,
            "https://s3.us-east-1.amazonaws.com/my.shop/");
  EXPECT_EQ(ConfigureWith("s3://shop", {{"AWS_DEFAULT_REGION", "cn-north-1"}})->bucket_url,
            "https://shop.s3.cn-north-1.amazonaws.com.cn/");
}

TEST(S3Config, TheEndpointOfAServiceOverridesTheGeneralOne) {
  const Config config =
      ConfigureWith("s3://shop", {{"AWS_ENDPOINT_URL", "http://127.0.0.1:1"},
                                  {"AWS_ENDPOINT_URL_S3", "http://127.0.0.1:2/\n"}})
          .value();
  EXPECT_EQ(config.bucket_url, "http://127.0.0.1:2/shop/");
  EXPECT_EQ(config.sts_url, "http://127.0.0.1:1/");
  EXPECT_EQ(config.prefix, "");
}

TEST(S3Config, RefusesWhatIsMistakenWithoutQuotingIt) {
  for (const auto& config :
       {ConfigureWith("gs://shop"), ConfigureWith("s3://"), ConfigureWith("s3://shop//a"),
        ConfigureWith("s3://shop/../a"), ConfigureWith("s3://shop/a b"),
        ConfigureWith("s3://shop/" + std::string(1'000, 'a')), ConfigureWith("s3://me:secret@shop"),
        ConfigureWith("s3://shop", {{"AWS_ENDPOINT_URL", "127.0.0.1:1"}}),
        ConfigureWith("s3://shop", {{"AWS_ENDPOINT_URL", "http://me:secret@127.0.0.1:1"}}),
        ConfigureWith("s3://shop", {{"AWS_REGION", "a/b"}}),
        ConfigureWith("s3://shop", {{"AWS_MAX_ATTEMPTS", "0"}})}) {
    EXPECT_TRUE(absl::IsInvalidArgument(config.status()));
    EXPECT_EQ(config.status().ToString().find("secret"), std::string::npos);
  }
}

}  // namespace
}  // namespace gpserve::server::s3
