"""The model file and the predictors that run it, without scikit-learn."""
