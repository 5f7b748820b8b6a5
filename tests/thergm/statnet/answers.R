# Invents three panels, and stores statnet's statistics and fits for them in this folder.
# Needs R with tergm and jsonlite. Run it here: Rscript answers.R [PANEL...]
suppressMessages(library(tergm))
WAVES <- 5

# btergm's terms are covariates of pairs, so statnet gets each as a matrix of that name.
AS_EDGECOV <- c(
  "memory(type='autoregression')" = "kept", "memory(type='innovation')" = "fresh",
  "memory(type='loss')" = "lost", "memory" = "stable",
  "delrecip(mutuality=TRUE)" = "mirrored", "delrecip" = "returned",
  "timecov(minimum=3, maximum=4, transform=function(t) t^2)" = "bump", "timecov(w)" = "growing",
  "timecov" = "trend", "after(4)" = "late", "before(4)" = "early"
)
for_statnet <- function(terms) {
  for (own in names(AS_EDGECOV)) {
    terms <- gsub(own, sprintf("edgecov('%s')", AS_EDGECOV[[own]]), terms, fixed = TRUE)
  }
  gsub(" \\+ offset\\(.*?\\), [^)]+\\)", "", terms, perl = TRUE)
}

# Ties follow the attributes, the covariates and their own past. Attributes z and h change.
invent <- function(name, n, directed = FALSE, sources = 0) {
  free <- if (sources) outer(1:n <= sources, 1:n > sources, "&") else row(diag(n)) != col(diag(n))
  if (!directed) free <- free & upper.tri(free)
  whole <- function(y) if (directed) y else y + t(y)
  sparse <- function(share) free * (runif(n^2) < share)
  g <- sample(rep_len(c("a", "b", "c"), n))
  x <- round(rnorm(n), 2)
  near <- sparse(0.15)
  forbidden <- sparse(0.1)
  unobserved <- sparse(0.12) * (1 - forbidden)
  y <- sparse(0.13) * (1 - forbidden)
  waves <- list()
  for (t in 1:WAVES) {
    p <- whole(y)
    w <- sparse(0.3) * round(rnorm(n^2), 1)
    z <- round(x + rnorm(n), 1)
    h <- sample(c("p", "q"), n, TRUE)
    odds <- -3.3 + 3.2 * p + 0.7 * outer(g, g, "==") + 0.6 * w + 0.8 * near + 0.2 * z +
      0.5 * (p %*% p > 0) + 0.7 * t(p) * directed
    y <- free * (1 - forbidden) * (runif(n^2) < plogis(odds))
    waves[[t]] <- list(y = y, w = w, z = z, h = h, p = p)
  }

  rows <- function(f) do.call(rbind, lapply(1:WAVES, function(t) f(waves[[t]], t)))
  pairs <- function(m, ...) data.frame(source = row(m)[m != 0], target = col(m)[m != 0], ...)
  save <- function(table, file) {
    write.csv(table, file.path(name, paste0(file, ".csv")), row.names = FALSE, quote = FALSE)
  }
  dir.create(name, showWarnings = FALSE)
  save(rows(function(s, t) pairs(s$y, time = t)), "edges")
  save(rows(function(s, t) {
    nodes <- data.frame(node = 1:n, time = t, g = g, x = x, z = s$z, h = s$h)
    if (sources) cbind(nodes, side = ifelse(1:n <= sources, "source", "target")) else nodes
  }), "nodes")
  save(rows(function(s, t) {
    listed <- s$w != 0 | near
    pairs(listed, time = t, w = s$w[listed], near = near[listed])
  }), "dyads")
  save(pairs(forbidden, forbidden = 1), "forbidden")
  save(pairs(unobserved, time = WAVES, unobserved = 1), "unobserved")

  cut <- function(m) if (sources) m[1:sources, -(1:sources)] else m
  function(t, y = waves[[t]]$y, hide = FALSE) {
    s <- waves[[t]]
    y <- whole(y)
    if (hide) y[whole(unobserved) > 0] <- NA
    net <- network(
      cut(y), directed = directed, bipartite = if (sources) sources else FALSE,
      matrix.type = if (sources) "bipartite" else "adjacency"
    )
    values <- list(g = g, x = x, z = s$z, h = s$h)
    for (key in names(values)) net %v% key <- values[[key]]
    one <- s$p * 0 + 1
    covariates <- list(
      w = whole(s$w), near = whole(near), forbidden = whole(forbidden), kept = s$p,
      fresh = 1 - s$p, lost = -s$p, stable = 2 * s$p - 1, returned = t(s$p),
      mirrored = 2 * t(s$p) - 1, bump = one * t^2 * (t %in% 3:4), growing = whole(s$w) * t,
      trend = one * t, late = one * (t >= 4), early = one * (t < 4)
    )
    for (key in names(covariates)) net %n% key <- cut(covariates[[key]])
    net
  }
}

# statnet wants offsets outside Form and Persist, so they are given apart.
model <- function(formulas, waves, fixed = NULL) {
  parts <- sprintf("%s(~%s)", tools::toTitleCase(names(formulas)), for_statnet(unlist(formulas)))
  as.formula(paste("NetSeries(waves) ~", paste(c(parts, names(fixed)), collapse = " + ")))
}

# What the last wave's ties add to each term's statistics, over an outcome with no ties.
statistics <- function(wave, n, terms) {
  sapply(terms, simplify = FALSE, function(term) {
    sapply(c("form", "persist", "cross", "change"), simplify = FALSE, function(part) {
      formulas <- setNames(list(term), part)
      value <- function(last) summary(model(formulas, list(wave(3), last)))
      I(unname(value(wave(4)) - value(wave(4, matrix(0, n, n)))))
    })
  })
}

likelihood <- function(found) {
  own <- logLik(found)
  list(log_likelihood = c(own), mc_error = sqrt(sum(attr(own, "vcov"))), bic = BIC(found))
}

fit <- function(wave, ..., fixed = NULL, dyads = "dyads", start = 1) {
  formulas <- list(...)
  waves <- lapply(start:WAVES, function(t) wave(t, hide = dyads == "unobserved" && t == WAVES))
  if (dyads == "forbidden") fixed <- c("offset(Form(~edgecov('forbidden')))" = -Inf)
  precise <- control.ergm(
    seed = 1, MCMLE.effectiveSize = 500, MCMC.prop = ~ discord + sparse,
    loglik = control.logLik.ergm(MCMC.samplesize = 8000)
  )
  if (is.bipartite(waves[[1]])) { # where the sampler never settles on a length of its own
    precise <- control.ergm(
      seed = 1, MCMLE.effectiveSize = NULL, MCMC.samplesize = 3000, MCMC.interval = 500,
      MCMLE.termination = "Hummel"
    )
  }
  c(list(formulas = formulas, dyads = dyads, start = start), lapply(c(cmple = "MPLE", cmle = "MLE"), function(how) {
    found <- suppressMessages(ergm(
      model(formulas, waves, fixed), estimate = how, offset.coef = unname(fixed), control = precise
    ))
    free <- !found$etamap$offsettheta
    answer <- list(coef = I(unname(coef(found)[free])), se = I(unname(sqrt(diag(vcov(found)))[free])))
    if (how == "MPLE") answer else c(answer, likelihood(found))
  }))
}

EVERYWHERE <- c(
  "edges", "nodematch('g')", "nodematch('h', diff=TRUE)", "nodematch('g', levels=c('a', 'c'))",
  "nodemix('g')", "nodemix('h', levels2=TRUE)",
  "nodefactor('g')", "nodefactor('g', levels=c(1, 3))", "nodecov('z')", "absdiff('x')",
  "absdiff('z', pow=2)", "edgecov('w')", "isolates", "dsp(0:2)", "gwdsp(0.7, fixed=TRUE)",
  "nodefactor('g'):nodefactor('g', levels=1:2)", "nodecov('x') * edgecov('w')",
  "nodematch('g'):after(4)", names(AS_EDGECOV)[-(5:6)]
)
ONE_MODE <- c(
  "esp(0:3)", "gwesp(0.7, fixed=TRUE)", "transitiveties", "cyclicalties", "twopath",
  "nodemix('g', levels=-1, levels2=c(1, 3))"
)
NO_ARROWS <- c("degree(0:3)", "kstar(2:3)", "concurrent")
UNDIRECTED <- c("triangle", "gwdegree(0.7, fixed=TRUE)")
DIFFS <- c(
  "diff('x')", "diff('z', pow=2)", "diff('x', dir='h-t')", "diff('x', sign.action='abs')",
  "diff('x', sign.action='posonly')", "diff('z', pow=3, dir='h-t', sign.action='negonly')"
)
ARROWS <- c(
  "nodeicov('z')", "nodeocov('x')", "nodeifactor('g')", "nodeofactor('h')", "mutual", "ttriple",
  "ctriple", "idegree(0:2)", "odegree(1:3)", "istar(2)", "ostar(2:3)", "gwidegree(0.7, fixed=TRUE)",
  "gwodegree(0.7, fixed=TRUE)", names(AS_EDGECOV)[5:6]
)
TWO_MODES <- c(sapply(1:2, function(mode) sprintf(c(
  "b%dcov('z')", "b%dfactor('g')", "b%ddegree(0:2)", "b%dstar(2:3)", "b%dconcurrent", "b%ddsp(0:2)",
  "gwb%ddegree(0.7, fixed=TRUE)", "gwb%ddsp(0.7, fixed=TRUE)", "b%dnodematch('g')"
), mode)))
GWESP <- "gwesp(0.5, fixed=TRUE)"

set.seed(17)
undirected <- invent("undirected", 28)
directed <- invent("directed", 20, directed = TRUE)
bipartite <- invent("bipartite", 64, sources = 36)
store <- function(name, ...) {
  if (length(commandArgs(TRUE)) && !name %in% commandArgs(TRUE)) return(invisible())
  file <- file.path(name, "answers.json")
  jsonlite::write_json(list(...), file, auto_unbox = TRUE, digits = 11, pretty = TRUE)
}

store("undirected",
  statistics = statistics(undirected, 28, c(EVERYWHERE, ONE_MODE, NO_ARROWS, UNDIRECTED)),
  fits = list(
    covariates = fit(undirected,
      form = "edges + nodemix('h') + edgecov('w') + nodecov('z'):edgecov('near') + timecov",
      persist = "edges + nodematch('g', diff=TRUE) + after(4)"
    ),
    closure = fit(undirected,
      form = paste("edges + edgecov('near') + esp(1) +", GWESP), persist = "edges + degree(1)"
    ),
    offset = fit(undirected,
      form = paste("edges + offset(edgecov('w'), 0.5) +", GWESP), persist = "edges",
      fixed = c("offset(Form(~edgecov('w')))" = 0.5)
    ),
    forbidden = fit(undirected, form = paste("edges +", GWESP), persist = "edges", dyads = "forbidden"),
    gaps = fit(undirected, form = "edges + nodecov('z')", persist = "edges", dyads = "unobserved"),
    unobserved = fit(undirected,
      form = paste("edges +", GWESP), persist = "edges + kstar(2)", dyads = "unobserved"
    )
  )
)
store("directed",
  statistics = statistics(directed, 20, c(EVERYWHERE, ONE_MODE, DIFFS, ARROWS)),
  fits = list(
    senders = fit(directed,
      form = "edges + nodeocov('z') + nodeifactor('g') + diff('x') + delrecip",
      persist = "edges + nodeicov('z') + nodeofactor('h')"
    ),
    btergm = fit(directed,
      cross = paste("edges + mutual + memory + delrecip + timecov(w) +", GWESP)
    )
  )
)
# tergm 4.2.2 miscounts even the edges of a two-mode series with several steps, so these have one.
store("bipartite",
  statistics = statistics(bipartite, 64, c(EVERYWHERE, NO_ARROWS, DIFFS, TWO_MODES)),
  fits = list(
    degrees = fit(bipartite,
      form = "edges + b1cov('z') + b2factor('h') + gwb1degree(0.5, fixed=TRUE) + b2star(2)",
      persist = "edges + edgecov('w')", start = 4
    ),
    partners = fit(bipartite,
      cross = "edges + gwb1dsp(0.5, fixed=TRUE) + b2nodematch('g')", change = "edges", start = 4
    )
  )
)
