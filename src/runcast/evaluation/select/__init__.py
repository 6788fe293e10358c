"""The pipeline of Vallabhajosyula and Ramnath: many models from cheap runs, and a policy that picks one."""
