# Writes some of R's public data sets as CSV files, with the held-out scores of the usual models of
# each, for tests/benchmarks/targets.py:  Rscript peers.R FOLDER
suppressPackageStartupMessages({
  library(forecast); library(lme4); library(MASS); library(survival)
})
folder <- commandArgs(TRUE)[1]
set.seed(1)
note <- function(kind, set, split, peer, score) {
  cat(paste(kind, set, split, peer, score, sep = ","), "\n", sep = "", append = TRUE, file = file.path(folder, "peers.csv"))
}
keep <- function(set, split, train, test) {
  write.csv(train, file.path(folder, paste0(set, ".", split, ".train.csv")), row.names = FALSE)
  write.csv(test, file.path(folder, paste0(set, ".", split, ".test.csv")), row.names = FALSE)
}
load_set <- function(name, package) get(data(list = name, package = package, envir = environment()))

normal_crps <- function(y, mean, sd) {
  z <- (y - mean) / sd
  mean(sd * (z * (2 * pnorm(z) - 1) + 2 * dnorm(z) - 1 / sqrt(pi)))
}
series <- c("co2", "AirPassengers", "nottem", "UKgas", "USAccDeaths", "ldeaths", "UKDriverDeaths",
            "JohnsonJohnson", "austres", "Nile", "LakeHuron", "lynx", "nhtemp", "BJsales", "WWWusage",
            "gas", "wineind", "woolyrnq")
for (name in series) {
  y <- get(name)
  each_year <- frequency(y)
  ahead <- c("1" = 6, "4" = 8, "12" = 18)[[as.character(each_year)]]
  months <- round(12 * time(y))
  dated <- start(y)[1] > 1000
  rows <- data.frame(when = if (dated) sprintf("%d-%02d-01", months %/% 12, months %% 12 + 1) else seq_along(y), y = c(y))
  for (split in 1:6) {
    origin <- length(y) - ahead - (split - 1) * round((length(y) / 2 - ahead) / 5)
    later <- origin + 1:ahead
    keep(name, split, rows[1:origin, ], rows[later, ])
    past <- ts(y[1:origin], start = start(y), frequency = each_year)
    for (peer in c("ets", "auto.arima")) {
      made <- forecast(get(peer)(past), h = ahead, level = 80)
      note("series", name, split, peer, normal_crps(y[later], c(made$mean), c(made$upper - made$lower) / 2 / qnorm(0.9)))
    }
  }
}

in_folds <- function(name, rows, score, fold = sample(rep_len(1:5, nrow(rows)))) {
  for (split in 1:5) {
    keep(name, split, rows[fold != split, ], rows[fold == split, ])
    score(split, rows[fold != split, ], rows[fold == split, ])
  }
}
# The target is renamed y, and comes last.
with_target <- function(rows, target, ...) {
  renamed <- c(..., y = target)
  cbind(rows[setdiff(names(rows), renamed)], setNames(rows[renamed], names(renamed)))
}

ships <- transform(subset(MASS::ships, service > 0), year = paste0("y", year), period = paste0("p", period))
counts <- list(
  Insurance = with_target(transform(Insurance, District = paste0("d", District)), "Claims", exposure = "Holders"),
  ships = with_target(ships, "incidents", exposure = "service"),
  quine = with_target(quine, "Days"),
  warpbreaks = with_target(warpbreaks, "breaks"),
  bioChemists = with_target(load_set("bioChemists", "pscl"), "art"),
  DoctorVisits = with_target(load_set("DoctorVisits", "AER"), "visits"),
  NMES1988 = with_target(load_set("NMES1988", "AER")[-(2:6)], "visits"),
  RecreationDemand = with_target(load_set("RecreationDemand", "AER"), "trips"))
for (name in names(counts)) {
  in_folds(name, counts[[name]], function(split, train, test) {
    formula <- if ("exposure" %in% names(train)) y ~ . - exposure + offset(log(exposure)) else y ~ .
    poisson <- glm(formula, poisson, train)
    note("counts", name, split, "poisson", -mean(dpois(test$y, predict(poisson, test, type = "response"), log = TRUE)))
    nb <- suppressWarnings(glm.nb(formula, train))
    note("counts", name, split, "glm.nb", -mean(dnbinom(test$y, nb$theta, mu = predict(nb, test, type = "response"), log = TRUE)))
  })
}

durations <- list(
  GBSG2 = with_target(transform(load_set("GBSG2", "TH.data"), cens = 1 - cens), "time", censored = "cens"),
  veteran = with_target(transform(veteran, status = 1 - status), "time", censored = "status"),
  lung = with_target(transform(na.omit(lung[2:7]), status = 2 - status), "time", censored = "status"),
  rotterdam = with_target(transform(rotterdam[c(2:11, 14:15)], death = 1 - death), "dtime", censored = "death"),
  colon = with_target(transform(na.omit(subset(colon, etype == 2)[3:15]), status = 1 - status), "time", censored = "status"))
for (name in names(durations)) {
  in_folds(name, durations[[name]], function(split, train, test) {
    for (law in c("weibull", "lognormal")) {
      fit <- survreg(reformulate(setdiff(names(train), c("y", "censored")), quote(Surv(y, 1 - censored))), train, dist = law)
      at <- predict(fit, test, type = "lp")
      chance <- ifelse(test$censored == 1, 1 - psurvreg(test$y, at, fit$scale, law), dsurvreg(test$y, at, fit$scale, law))
      note("durations", name, split, law, -mean(log(chance)))
    }
  })
}

# The last two are made here: lme4's model is true of the first, and the second is curved.
patients <- function(curve) {
  own <- data.frame(group = 1:100, age = runif(100, 20, 80), height = rnorm(100, 170, 9), level = rnorm(100, 0, 6))
  rows <- merge(own, data.frame(week = 0:9))
  rows$y <- curve(rows$age, rows$week) + rows$level + rnorm(nrow(rows), 0, 3)
  rows[names(rows) != "level"]
}
groups <- list(
  sleepstudy = list(with_target(sleepstudy, "Reaction", group = "Subject"), y ~ Days + (Days | group)),
  Orthodont = list(with_target(data.frame(nlme::Orthodont), "distance", group = "Subject"), y ~ age * Sex + (1 | group)),
  ChickWeight = list(with_target(transform(data.frame(ChickWeight), Diet = paste0("d", Diet)), "weight", group = "Chick"), y ~ Time * Diet + (Time | group)),
  straight = list(patients(function(age, week) 0.4 * age - 0.5 * week), y ~ age + height + week + (1 | group)),
  curved = list(patients(function(age, week) 12 * sin(age / 8) + 15 * exp(-week / 2)), y ~ age + height + week + (1 | group)))
for (name in names(groups)) {
  rows <- groups[[name]][[1]]
  for (kind in c("new", "known")) {
    of <- if (kind == "new") as.integer(factor(rows$group)) else seq_len(nrow(rows))
    in_folds(paste0(name, "_", kind), rows, fold = sample(rep_len(1:5, max(of)))[of], function(split, train, test) {
      fit <- suppressMessages(suppressWarnings(lmer(groups[[name]][[2]], train)))
      # The Gaussian of each test row given the training rows, at the fitted variances.
      both <- rbind(train, test)
      x <- model.matrix(nobars(groups[[name]][[2]]), both)
      z <- x[, colnames(VarCorr(fit)$group), drop = FALSE]
      k <- 1e6 * x %*% t(x) + z %*% VarCorr(fit)$group %*% t(z) * outer(both$group, both$group, "==") + diag(sigma(fit)^2, nrow(both))
      seen <- seq_len(nrow(train))
      gain <- t(solve(k[seen, seen], k[seen, -seen], tol = 0))
      sd <- sqrt(diag(k[-seen, -seen]) - rowSums(gain * k[-seen, seen]))
      note("groups", paste0(name, "_", kind), split, "lme4", -mean(dnorm(test$y, gain %*% train$y, sd, log = TRUE)))
    })
  }
}
