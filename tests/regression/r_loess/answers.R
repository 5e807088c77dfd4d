# R's exact loess, as an oracle.
#
#   Rscript answers.R                      writes the generated cases into this folder
#   Rscript answers.R FILE SPAN DEGREE     prints the answers for a CSV with y, w and predictors

answer <- function(data, span, degree) {
  predictors <- setdiff(names(data), c("y", "w"))
  control <- loess.control(surface = "direct", statistics = "exact")
  model <- loess(reformulate(predictors, "y"), data, weights = w, span = span, degree = degree,
                 control = control)
  found <- predict(model, data, se = TRUE)
  cbind(data, fit = found$fit, se = found$se.fit, df = found$df)
}

arguments <- commandArgs(trailingOnly = TRUE)
if (length(arguments) == 3) {
  numbers <- as.numeric(arguments[2:3])
  write.csv(answer(read.csv(arguments[1]), numbers[1], numbers[2]), row.names = FALSE)
} else {
  set.seed(1)
  cases <- data.frame(predictors = c(1, 1, 1, 2, 2, 3, 3, 4, 4),
                      span = c(0.3, 0.5, 2, 0.4, 1.5, 0.6, 3, 0.8, 1.2),
                      degree = c(1, 2, 2, 2, 1, 1, 2, 2, 1))
  for (i in seq_len(nrow(cases))) {
    n <- 60
    p <- cases$predictors[i]
    x <- round(matrix(rexp(n * p), n) %*% diag(10^(1:p - 2), p), 5)
    weights <- if (i %% 3 == 1) 1 else round(runif(n, 0.2, 3), 2)
    data <- data.frame(x = x, w = weights, y = round(sin(x %*% 10^(2 - 1:p)) + rnorm(n, sd = 0.2), 4))
    name <- sprintf("p%d_span%g_degree%d.csv", p, cases$span[i], cases$degree[i])
    write.csv(answer(data, cases$span[i], cases$degree[i]), name, row.names = FALSE)
  }
}
